#include "golden/grade/check.h"

#include <algorithm>

#include "generators/truth/truth_file.h"
#include "golden/grade/peer_recording.h"
#include "tools/libraries/status_macros.h"

namespace truestack {
namespace {

bool NeedsFile(const GraderOptions& options) {
  return std::ranges::any_of(options.unwinders, &Entrant::needs_file);
}

// With the truth beside it.
absl::StatusOr<std::unique_ptr<PeerRecording>> RecordForPeers(Recorder& recorder,
                                                              const Warn& warn) {
  ASSIGN_OR_RETURN(auto recording, PeerRecording::Create(recorder.header(), {}));
  ASSIGN_OR_RETURN(const auto truth_file, OutputFile::Create(TruthPathOf(recording->path())));
  TruthWriter truths(*truth_file);
  const auto write = [&](const perf::Record& record, const TrueStack* truth) -> absl::Status {
    ASSIGN_OR_RETURN(const Bytes stored, recording->Add(record));
    return truth == nullptr ? absl::OkStatus() : truths.Add(stored, *truth);
  };
  ASSIGN_OR_RETURN(const GuestRun run, recorder.Run(write));
  for (const std::string& warning : run.warnings) warn(warning);
  RETURN_IF_ERROR(recording->Finish());
  RETURN_IF_ERROR(truths.End(run.counts));
  RETURN_IF_ERROR(truth_file->Finish());
  RETURN_IF_ERROR(truth_file->Publish());
  return recording;
}

absl::StatusOr<std::unique_ptr<PeerRecording>> CopyForPeers(perf::Reader& reader,
                                                            const FileSearch& search) {
  ASSIGN_OR_RETURN(auto recording, PeerRecording::Create(reader.header(), search));
  RETURN_IF_ERROR(reader.ReadRecords(
      [&](const perf::Record& record) { return recording->Add(record).status(); }));
  RETURN_IF_ERROR(recording->Finish());
  return recording;
}

// The event of a converted recording looks like that of `fp`. Only its samples tell them apart.
void NameCaptureConverted(CheckResult& result) {
  result.score.capture = "converted";
  for (UnwinderResult& unwinder : result.unwinders) unwinder.score.capture = result.score.capture;
}

absl::StatusOr<CheckResult> CheckFile(const std::string& path, bool is_for_peers,
                                      GraderOptions options, const Warn& warn) {
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(path, warn));
  auto opened = TruthReader::Open(TruthPathOf(path));
  if (absl::IsNotFound(opened.status())) {
    return absl::NotFoundError(
        TruthPathOf(path) + ": no such file; only `truestack record` writes a recording's truth");
  }
  ASSIGN_OR_RETURN(const auto truths, std::move(opened));
  std::unique_ptr<PeerRecording> copy;
  if (!is_for_peers && NeedsFile(options)) {
    ASSIGN_OR_RETURN(copy, CopyForPeers(*reader, options.search));
  }
  Grader grader(reader->header(), std::move(options), warn, copy ? copy->path() : path);
  bool is_converted = false;
  RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) -> absl::Status {
    const TrueStack* truth = nullptr;
    if (const auto* sample = std::get_if<perf::Sample>(&record.body)) {
      is_converted |= sample->converted != 0;
      ASSIGN_OR_RETURN(truth, truths->Next(record.bytes));
    }
    grader.Add(record, truth);
    return grader.status();
  }));
  if (!reader->is_cut()) RETURN_IF_ERROR(truths->ExpectEnd());
  ASSIGN_OR_RETURN(CheckResult result, grader.Finish(truths->counts()));
  if (is_converted) NameCaptureConverted(result);
  return result;
}

}  // namespace

absl::StatusOr<CheckResult> CheckProgram(const RecorderOptions& program, GraderOptions options,
                                         const Warn& warn) {
  RecorderOptions recording_options = program;
  recording_options.keeps_stored_bytes = NeedsFile(options);
  ASSIGN_OR_RETURN(Recorder recorder, Recorder::Prepare(recording_options));
  if (NeedsFile(options)) {
    ASSIGN_OR_RETURN(const auto recording, RecordForPeers(recorder, warn));
    return CheckFile(recording->path(), /*is_for_peers=*/true, std::move(options), warn);
  }
  Grader grader(recorder.header(), std::move(options), warn);
  ASSIGN_OR_RETURN(const GuestRun run,
                   recorder.Run([&](const perf::Record& record, const TrueStack* truth) {
                     grader.Add(record, truth);
                     return grader.status();
                   }));
  for (const std::string& warning : run.warnings) warn(warning);
  return grader.Finish(run.counts);
}

absl::StatusOr<CheckResult> CheckRecording(const std::string& path, GraderOptions options,
                                           const Warn& warn) {
  return CheckFile(path, /*is_for_peers=*/false, std::move(options), warn);
}

}  // namespace truestack
