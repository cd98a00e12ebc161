// All that the reports of one check are made from, and whether it passed.
#pragma once

#include "golden/check/grade/score.h"
#include "golden/check/report/baseline.h"

namespace truestack {

// Why a check cannot pass, whatever its stacks were like: some of it was not checked.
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

struct UnwinderFindings {
  const UnwinderResult& result;
  Blame blame;
  // Nothing unless it was graded, and a baseline has it.
  std::optional<std::vector<FunctionChange>> changes;
  bool is_excused = false;  // All of it ran after an exec, where the baseline ends.

  bool got_worse() const {
    return changes && !changes->empty() && changes->front().kind == FunctionChange::kWorse;
  }
  bool failed() const { return changes ? got_worse() : result.fails_check() && !is_excused; }
};

struct Findings {
  const CheckResult& result;
  std::string subject;                      // The command or the recording.
  std::vector<UnwinderFindings> unwinders;  // Those of each architecture in turn.
  std::vector<Problem> problems;
  bool accepts_verdicts = false;  // They are to be the new baseline.

  std::span<const UnwinderFindings> UnwindersOf(size_t architecture) const {
    const size_t count = result.unwinders.size();
    return std::span(unwinders).subspan(architecture * count, count);
  }
  // With its architecture, if there are several.
  std::string NameOf(const UnwinderResult& unwinder) const {
    return unwinder.name + (result.other_architectures.empty() ? "" : " on " + unwinder.score.arch);
  }
  bool failed() const {
    return !problems.empty() ||
           (!accepts_verdicts && std::ranges::any_of(unwinders, &UnwinderFindings::failed));
  }
};

}  // namespace truestack
