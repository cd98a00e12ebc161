#include "golden/check/blame/auditor.h"

#include "golden/check/blame/chain_audit.h"
#include "golden/check/blame/table_audit.h"

namespace truestack {
namespace {

EngineOptions TablesAlone() {
  EngineOptions options;
  UseTablesAlone(options);
  return options;
}

size_t TrueFramesGiven(const GradedSample& sample) {
  const std::vector<Frame>& frames = sample.stack.frames;
  const TrueFrames& truth = sample.truth.frames;
  size_t count = 0;
  while (count < frames.size() && count < truth.size() && frames[count].has_address() &&
         frames[count].address == truth[count].address) {
    ++count;
  }
  return count;
}

// Where a stack left the truth: after how many of its own frames, and at which true one.
struct Departure {
  size_t given;
  size_t last;
};

// A silent stack may admit a gap before the omission that earned its verdict.
std::optional<Departure> DepartureOf(const GradedSample& sample) {
  if (sample.verdict == Verdict::kSilent) {
    const Alignment admitted = AlignAsAdmitted(sample.truth, sample.stack);
    if (admitted.empty()) return std::nullopt;
    return Departure{admitted.size(), admitted.back()};
  }
  const size_t given = TrueFramesGiven(sample);
  return given == 0 ? std::nullopt : std::optional(Departure{given, given - 1});
}

}  // namespace

void UseTablesAlone(EngineOptions& options) {
  options.methods = {Method::kCfi, Method::kExidx, Method::kSignal};
  options.reads_code = false;
}

Auditor::Auditor() : tables_(TablesAlone()) {}

Fault Auditor::Audit(const GradedSample& sample) {
  if (sample.task.arch == nullptr) return {.note = "the architecture is not known"};
  if (sample.stack.frames.empty()) return {.note = "it gave no frames"};
  const std::optional<Departure> departure = DepartureOf(sample);
  if (!departure) return {.note = "it did not start at the sampled instruction"};
  const auto [given, last] = *departure;
  if (sample.capture.converted != 0 && sample.stack.stop == Stop::kMissingFile)
    return {Reason::kMissingFile, given - 1, "it was, when the recording was converted"};
  if (sample.capture.converted != 0)
    return {Reason::kStackBytes, last, "converting dropped them; check the original for the cause"};
  const bool has_chain_only = sample.capture.stack.empty() && sample.capture.callchain.size() > 1;
  return has_chain_only ? AuditChain(tables_, sample, last)
                        : AuditTables(tables_, sample, last, given < sample.stack.frames.size());
}

}  // namespace truestack
