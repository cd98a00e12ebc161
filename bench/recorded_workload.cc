#include "bench/recorded_workload.h"

#include <cstdio>

#include "tools/libraries/status_macros.h"

namespace truestack {
namespace {

constexpr uint64_t kPeriod = 2003;  // A prime, so that samples do not keep step with a loop.

void PrintWarning(const std::string& text) { std::fprintf(stderr, "warning: %s\n", text.c_str()); }

}  // namespace

RecordedWorkload::RecordedWorkload(Recorder recorder)
    : recorder_(std::move(recorder)), tasks_(recorder_.header(), {}, PrintWarning) {}

absl::StatusOr<std::unique_ptr<RecordedWorkload>> RecordedWorkload::Record(std::string_view arch,
                                                                           CaptureFlags capture) {
  capture.period = kPeriod;
  ASSIGN_OR_RETURN(Recorder recorder,
                   Recorder::Prepare({.guest = {.command = {"bench/workload." + std::string(arch)}},
                                      .capture = capture,
                                      .output = GuestOutput::kDiscard}));
  std::unique_ptr<RecordedWorkload> workload(new RecordedWorkload(std::move(recorder)));
  ASSIGN_OR_RETURN(const GuestRun run,
                   workload->recorder_.Run([&](const perf::Record& record, const TrueStack*) {
                     workload->Add(record);
                     return absl::OkStatus();
                   }));
  if (!run.warnings.empty()) return absl::AbortedError(run.warnings.front());
  return workload;
}

void RecordedWorkload::Add(const perf::Record& record) {
  pid_ = record.pid;
  if (std::holds_alternative<perf::Exit>(record.body)) return;
  tasks_.Apply(record);
  if (std::holds_alternative<perf::Sample>(record.body))
    samples_.emplace_back(AsText(record.bytes));
}

}  // namespace truestack
