#include "golden/blame/auditor.h"

#include "golden/blame/chain_audit.h"
#include "golden/blame/table_audit.h"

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

}  // namespace

void UseTablesAlone(EngineOptions& options) {
  options.methods = {Method::kCfi, Method::kExidx, Method::kSignal};
  options.reads_code = false;
}

Auditor::Auditor() : tables_(TablesAlone()) {}

Fault Auditor::Audit(const GradedSample& sample) {
  if (sample.task.arch == nullptr) return {.note = "the architecture is not known"};
  if (sample.stack.frames.empty()) return {.note = "it gave no frames"};
  const size_t given = TrueFramesGiven(sample);
  if (given == 0) return {.note = "it did not start at the sampled instruction"};
  if (sample.capture.converted != 0)
    return {Reason::kStackBytes, given - 1,
            "converting dropped them; check the original for the cause"};
  const bool has_chain_only = sample.capture.stack.empty() && sample.capture.callchain.size() > 1;
  return has_chain_only ? AuditChain(tables_, sample, given - 1)
                        : AuditTables(tables_, sample, given - 1);
}

}  // namespace truestack
