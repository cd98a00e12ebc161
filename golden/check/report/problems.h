// Why a check cannot pass, whatever its stacks were like: some of it was not checked.
#pragma once

#include "golden/check/grade/check_result.h"

namespace truestack {

struct Problem {
  enum Kind : uint8_t {
    kGuestEnd,
    kUnrecorded,
    kUngraded,
    kPeerFailed,
    kFileUnusable,
    kModuleNotRun,
    // With these, the job was not done at all.
    kNothingGraded,
    kUnwinderMissing,
  };

  Kind kind;
  std::string message;

  bool makes_unusable() const { return kind >= kNothingGraded; }
};

std::string_view NameOf(Problem::Kind kind);

// All but kModuleNotRun, which only a baseline shows. `max_ungraded` is a percentage of the
// samples, if the user gave one.
std::vector<Problem> FindProblems(const CheckResult& result, std::optional<double> max_ungraded);

// A sentence, or "" if it is not known.
std::string DescribeGuestEnd(const GuestEnd& guest);

}  // namespace truestack
