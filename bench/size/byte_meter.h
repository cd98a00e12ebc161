// The bytes that a recording would take, plain and compressed, were its samples of other sizes.
#pragma once

#include <memory>

#include "bench/size/recapture.h"
#include "unwind/perf_data/read/tap.h"
#include "unwind/perf_data/write/writer.h"

namespace truestack {

// How many bytes `perf record -z` would make of a stream of records.
class CompressedSize {
 public:
  // Compressing every row of a large recording would take many times as long as all the rest. So
  // past its start, only some stretches are compressed, and they stand for those between them.
  enum Part { kStart, kStretch, kBetween };
  // `position` counts the recording's own bytes, so that every row has the same stretches.
  static Part PartAt(uint64_t position);

  // `record` may be empty in kBetween.
  void Add(Part part, size_t size, Bytes record);
  uint64_t Finish();

 private:
  void Count();

  perf::Compressor compressor_;
  ByteWriter output_;
  Part part_ = kStart;
  uint64_t plain_[3] = {};
  uint64_t packed_[3] = {};
};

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

// Adds up the samples of one row.
class ByteMeter {
 public:
  explicit ByteMeter(uint64_t data_begin) : rounds_(data_begin) {}

  void AddOtherRecord(size_t size) { rounds_.Add(size); }

  void AddSample(const Recapture& sample, const Shape& shape, CompressedSize::Part part,
                 ByteWriter& scratch) {
    plain_ += shape.size;
    rounds_.Add(shape.size);
    if (shape.lacks_registers || shape.lacks_padding) compressed_ = nullptr;
    if (compressed_ == nullptr) return;
    if (part != CompressedSize::kBetween) sample.Encode(shape, scratch);
    compressed_->Add(part, shape.size, scratch.bytes());
  }

  uint64_t plain() const { return plain_; }
  uint64_t own_rounds() const { return rounds_.count(); }
  std::optional<uint64_t> FinishCompressed() {
    return compressed_ == nullptr ? std::nullopt : std::optional(compressed_->Finish());
  }

 private:
  uint64_t plain_ = 0;
  OwnRounds rounds_;
  std::unique_ptr<CompressedSize> compressed_ = std::make_unique<CompressedSize>();
};

bool IsOwnRecording(const perf::Header& header);

// How much longer the command line in one of our recordings gets with this --user-regs.
int64_t GrowthOfCommandLine(const perf::Header& header, const std::string& user_registers);

}  // namespace truestack
