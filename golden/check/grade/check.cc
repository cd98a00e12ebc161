#include "golden/check/grade/check.h"

#include "absl/strings/str_cat.h"
#include "generators/truth/truth_file.h"
#include "golden/check/grade/grading.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// The event of a converted recording looks like that of `fp`. Only its samples tell them apart.
void NameCaptureConverted(CheckResult& result) {
  result.score.capture = "converted";
  for (UnwinderResult& unwinder : result.unwinders) unwinder.score.capture = result.score.capture;
}

}  // namespace

absl::StatusOr<CheckResult> CheckProgram(const RecorderOptions& program, GraderOptions options,
                                         const Warn& warn) {
  RecorderOptions recording_options = program;
  recording_options.keeps_stored_bytes = NeedsFile(options);
  ASSIGN_OR_RETURN(Recorder recorder, Recorder::Prepare(recording_options));
  ASSIGN_OR_RETURN(const auto grading,
                   Grading::Start(recorder.header(), std::move(options), warn,
                                  std::bind_front(&Recorder::ExtendTimeout, &recorder)));
  ASSIGN_OR_RETURN(const GuestRun run, recorder.Run(std::bind_front(&Grading::Add, grading.get())));
  for (const std::string& warning : run.warnings) warn(warning);
  return grading->Finish(run.summary);
}

absl::StatusOr<CheckResult> CheckRecording(const std::string& path, GraderOptions options,
                                           const Warn& warn) {
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(path, warn));
  auto opened = TruthReader::Open(TruthPathOf(path));
  if (absl::IsNotFound(opened.status())) {
    return absl::NotFoundError(
        TruthPathOf(path) + ": no such file; only `truestack record` writes a recording's truth");
  }
  ASSIGN_OR_RETURN(const auto truths, std::move(opened));
  const uint64_t listed = truths->unread() + truths->summary().lost_samples;
  ASSIGN_OR_RETURN(const auto grading, Grading::Start(reader->header(), std::move(options), warn));
  bool is_converted = false;
  RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) -> absl::Status {
    const TrueStack* truth = nullptr;
    if (const auto* sample = std::get_if<perf::Sample>(&record.body)) {
      is_converted |= sample->converted != 0;
      ASSIGN_OR_RETURN(truth, truths->Next(record.bytes));
    }
    return grading->Add(record, truth);
  }));
  if (const uint64_t lost = truths->unread() + truths->summary().lost_samples; lost > 0) {
    return absl::DataLossError(absl::StrCat(path, ": has lost ", lost, " of the ", listed,
                                            " samples that its truth file lists"));
  }
  RETURN_IF_ERROR(truths->ExpectEnd());
  ASSIGN_OR_RETURN(CheckResult result, grading->Finish(truths->summary()));
  result.is_stored = true;
  if (is_converted) NameCaptureConverted(result);
  return result;
}

}  // namespace truestack
