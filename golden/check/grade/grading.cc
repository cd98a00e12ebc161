#include "golden/check/grade/grading.h"

#include <algorithm>

#include "unwind/io/status_macros.h"
#include "unwind/perf_data/read/record_decoder.h"

namespace truestack {

bool NeedsFile(const GraderOptions& options) {
  return std::ranges::any_of(options.unwinders, &Entrant::needs_file);
}

Grading::Grading(const perf::Header& header, std::unique_ptr<PeerRecording> file,
                 GraderOptions options, const Warn& warn, AfterPiece after_piece)
    : header_(header),
      file_(std::move(file)),
      grader_(header, std::move(options), warn, file_ ? file_->path() : ""),
      after_piece_(std::move(after_piece)) {}

absl::StatusOr<std::unique_ptr<Grading>> Grading::Start(const perf::Header& header,
                                                        GraderOptions options, const Warn& warn,
                                                        AfterPiece after_piece) {
  std::unique_ptr<PeerRecording> file;
  if (NeedsFile(options)) {
    ASSIGN_OR_RETURN(file, PeerRecording::Create(header, options.search));
  }
  return std::unique_ptr<Grading>(
      new Grading(header, std::move(file), std::move(options), warn, std::move(after_piece)));
}

absl::Status Grading::Add(const perf::Record& record, const TrueStack* truth) {
  if (file_ == nullptr) {
    grader_.Add(record, truth);
    return grader_.status();
  }
  ASSIGN_OR_RETURN(const Bytes stored, file_->Add(record));
  if (stored.empty()) return absl::OkStatus();
  const Bytes kept = truth != nullptr ? stored : record.bytes;
  records_.U32(kept.size()).Append(kept);
  if (truth != nullptr) encoder_.Encode(*truth, truths_);
  if (file_->size_of_samples() < PeerRecording::kPieceSize) return absl::OkStatus();

  const auto start = std::chrono::steady_clock::now();
  RETURN_IF_ERROR(GradePiece());
  if (after_piece_) after_piece_(std::chrono::steady_clock::now() - start);
  return file_->StartNextPiece();
}

absl::StatusOr<CheckResult> Grading::Finish(const RunSummary& summary) {
  if (file_ != nullptr) RETURN_IF_ERROR(GradePiece());
  return grader_.Finish(summary);
}

absl::Status Grading::GradePiece() {
  RETURN_IF_ERROR(file_->Finish());
  const perf::RecordDecoder decoder(header_);
  ByteReader truths(truths_.bytes());
  for (ByteReader records(records_.bytes()); !records.done();) {
    ASSIGN_OR_RETURN(const perf::Record record, decoder.Decode(records.Take(records.U32())));
    const bool is_sample = std::holds_alternative<perf::Sample>(record.body);
    grader_.Add(record, is_sample ? &decoder_.Decode(truths) : nullptr);
    RETURN_IF_ERROR(grader_.status());
  }
  records_.Clear();
  truths_.Clear();
  return grader_.EndPiece();
}

}  // namespace truestack
