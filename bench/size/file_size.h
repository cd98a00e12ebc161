// The size of a recording's file, were its samples of other sizes.
#pragma once

#include "bench/size/compressed_size.h"
#include "unwind/perf_data/read/tap.h"

namespace truestack {

bool IsOwnRecording(const perf::Header& header);

// What the recording holds besides the samples that the reader gives.
class OtherBytes final : public perf::Tap {
 public:
  absl::Status OnStart(const ByteReader& start, const perf::FileLayout* layout) override;
  absl::Status OnRecord(const perf::StoredRecord& record, bool is_queued,
                        perf::RecordSplitter& source) override;

  uint64_t data_begin() const { return data_begin_; }
  uint64_t plain() const { return never_compressed_ + from_kernel_; }
  uint64_t FinishCompressed() { return never_compressed_ + compressed_.Finish(); }
  uint64_t rounds() const { return rounds_; }

 private:
  uint64_t data_begin_ = 0;
  uint64_t never_compressed_ = 0;
  uint64_t from_kernel_ = 0;
  uint64_t rounds_ = 0;
  CompressedSize compressed_;
};

// Counts the rounds that `truestack record` would end, which depends on the sizes of the records.
class OwnRounds {
 public:
  explicit OwnRounds(uint64_t data_begin = 0) : in_round_(data_begin) {}

  void Add(size_t record_size);
  uint64_t count() const { return count_; }

 private:
  uint64_t in_round_;
  uint64_t count_ = 0;
};

// How much longer the command line in one of our recordings gets with this --user-regs.
int64_t GrowthOfCommandLine(const perf::Header& header, const std::string& user_registers);

}  // namespace truestack
