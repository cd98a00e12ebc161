// All that the reports of one check are made from.
#pragma once

#include "golden/grade/check_result.h"
#include "golden/report/changes.h"

namespace truestack {

struct UnwinderFindings {
  const UnwinderResult& result;
  Blame blame;
  // Nothing unless it was graded, and a baseline has it.
  std::optional<std::vector<FunctionChange>> changes;

  bool got_worse() const {
    return changes && !changes->empty() && changes->front().kind == FunctionChange::kWorse;
  }
};

struct Findings {
  const CheckResult& result;
  std::string subject;  // The command or the recording.
  bool has_baseline = false;
  std::vector<UnwinderFindings> unwinders;

  bool failed() const {
    return has_baseline ? std::ranges::any_of(unwinders, &UnwinderFindings::got_worse)
                        : result.engine_failed();
  }
};

}  // namespace truestack
