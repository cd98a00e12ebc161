#include "bench/size/byte_meter.h"

#include <cmath>

#include "generators/recorder/record_to_files.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// Its length, then the text and a NUL, padded to 64 bytes.
int64_t StoredSize(const std::string& word) { return 4 + (std::ssize(word) / 64 + 1) * 64; }

}  // namespace

CompressedSize::Part CompressedSize::PartAt(uint64_t position) {
  constexpr uint64_t kStartSize = 16 << 20;
  constexpr uint64_t kStretchSize = 1 << 20;
  constexpr uint64_t kPeriod = 8 << 20;
  if (position < kStartSize) return kStart;
  return (position - kStartSize) % kPeriod < kStretchSize ? kStretch : kBetween;
}

void CompressedSize::Count() {
  packed_[part_] += output_.size();
  output_.Clear();
}

void CompressedSize::Add(Part part, size_t size, Bytes record) {
  if (part != part_) {
    compressor_.Flush(output_);
    Count();
    part_ = part;
  }
  plain_[part] += size;
  if (part == kBetween) return;
  compressor_.Add(record, output_);
  Count();
}

uint64_t CompressedSize::Finish() {
  compressor_.Flush(output_);
  Count();
  const uint64_t measured = packed_[kStart] + packed_[kStretch];
  if (plain_[kBetween] == 0) return measured;
  const double ratio =
      static_cast<double>(packed_[kStretch]) / static_cast<double>(plain_[kStretch]);
  return measured + std::llround(ratio * static_cast<double>(plain_[kBetween]));
}

absl::Status OtherBytes::OnStart(const ByteReader& start, const perf::FileLayout* layout) {
  data_begin_ = layout == nullptr ? start.remaining() : layout->data_begin;
  never_compressed_ = data_begin_;
  if (layout != nullptr && layout->data_end)
    never_compressed_ += layout->file_size - *layout->data_end;
  return absl::OkStatus();
}

absl::Status OtherBytes::OnRecord(const perf::StoredRecord& record, bool is_queued,
                                  perf::RecordSplitter& source) {
  if (record.type == perf::kRecordSample && is_queued) return absl::OkStatus();
  if (record.type < perf::kFirstToolRecord) {
    compressed_.Add(CompressedSize::PartAt(from_kernel_), record.bytes.size(), record.bytes);
    from_kernel_ += record.bytes.size();
    return absl::OkStatus();
  }
  rounds_ += record.type == perf::kRecordFinishedRound ? 1 : 0;
  for (Bytes piece = record.bytes; !piece.empty();) {
    never_compressed_ += piece.size();
    ASSIGN_OR_RETURN(piece, source.NextPayload(record));
  }
  return absl::OkStatus();
}

void OwnRounds::Add(size_t record_size) {
  if (in_round_ > kRecordedRoundSize) {
    ++count_;
    in_round_ = 0;
  }
  in_round_ += record_size;
}

bool IsOwnRecording(const perf::Header& header) {
  return header.tool_version.starts_with("truestack-");
}

int64_t GrowthOfCommandLine(const perf::Header& header, const std::string& user_registers) {
  const std::string flag = "--user-regs=";
  for (const std::string& word : header.command_line) {
    if (word == "--") break;
    if (word.starts_with(flag)) return StoredSize(flag + user_registers) - StoredSize(word);
  }
  return StoredSize(flag + user_registers);
}

}  // namespace truestack
