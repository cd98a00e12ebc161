#include "golden/grade/check.h"

#include "generators/truth/truth_file.h"
#include "tools/libraries/status_macros.h"

namespace truestack {

absl::StatusOr<CheckResult> CheckProgram(const RecorderOptions& program, GraderOptions options,
                                         const Warn& warn) {
  ASSIGN_OR_RETURN(Recorder recorder, Recorder::Prepare(program));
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
  ASSIGN_OR_RETURN(const auto reader, perf::Reader::Open(path, warn));
  auto opened = TruthReader::Open(TruthPathOf(path));
  if (absl::IsNotFound(opened.status())) {
    return absl::NotFoundError(
        TruthPathOf(path) + ": no such file; only `truestack record` writes a recording's truth");
  }
  ASSIGN_OR_RETURN(const auto truths, std::move(opened));
  Grader grader(reader->header(), std::move(options), warn, path);
  RETURN_IF_ERROR(reader->ReadRecords([&](const perf::Record& record) -> absl::Status {
    const TrueStack* truth = nullptr;
    if (std::holds_alternative<perf::Sample>(record.body)) {
      ASSIGN_OR_RETURN(truth, truths->Next(record.bytes));
    }
    grader.Add(record, truth);
    return grader.status();
  }));
  if (!reader->is_cut()) RETURN_IF_ERROR(truths->ExpectEnd());
  return grader.Finish(truths->counts());
}

}  // namespace truestack
