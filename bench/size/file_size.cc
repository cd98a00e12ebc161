#include "bench/size/file_size.h"

#include "generators/recorder/record_to_files.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// Its length, then the text and a NUL, padded to 64 bytes.
int64_t StoredSize(const std::string& word) { return 4 + (std::ssize(word) / 64 + 1) * 64; }

}  // namespace

bool IsOwnRecording(const perf::Header& header) {
  return header.tool_version.starts_with("truestack-");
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

int64_t GrowthOfCommandLine(const perf::Header& header, const std::string& user_registers) {
  const std::string flag = "--user-regs=";
  for (const std::string& word : header.command_line) {
    if (word == "--") break;
    if (word.starts_with(flag)) return StoredSize(flag + user_registers) - StoredSize(word);
  }
  return StoredSize(flag + user_registers);
}

}  // namespace truestack
