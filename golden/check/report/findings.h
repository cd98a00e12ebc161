// All that the reports of one check are made from.
#pragma once

#include "golden/check/grade/check_result.h"
#include "golden/check/report/changes.h"
#include "golden/check/report/problems.h"

namespace truestack {

struct UnwinderFindings {
  const UnwinderResult& result;
  Blame blame;
  // Nothing unless it was graded, and a baseline has it.
  std::optional<std::vector<FunctionChange>> changes;

  bool got_worse() const {
    return changes && !changes->empty() && changes->front().kind == FunctionChange::kWorse;
  }
  bool failed() const { return changes ? got_worse() : result.fails_check(); }
};

struct Findings {
  const CheckResult& result;
  std::string subject;  // The command or the recording.
  std::vector<UnwinderFindings> unwinders;
  std::vector<Problem> problems;
  bool accepts_verdicts = false;  // They are to be the new baseline.

  bool failed() const {
    return !problems.empty() ||
           (!accepts_verdicts && std::ranges::any_of(unwinders, &UnwinderFindings::failed));
  }
};

}  // namespace truestack
