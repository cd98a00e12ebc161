#include "bench/size/accuracy.h"

#include <algorithm>

#include "golden/grade/verdict.h"

namespace truestack {
namespace {

bool IsSame(const Frame& a, const Frame& b) {
  return a.address == b.address && a.has_address() == b.has_address();
}

}  // namespace

Outcome CompareWithTruth(const Stack& stack, const TrueStack& truth) {
  const Verdict verdict = Grade(truth, stack);
  return {.is_exact = verdict == Verdict::kExact,
          .is_untrue = IsFailure(verdict),
          .is_complete = stack.complete(),
          .has_leaf_caller = stack.frames.size() > 1 && truth.frames.size() > 1 &&
                             Matches(stack.frames[1], truth.frames[1]),
          .frames = stack.frames.size()};
}

Outcome CompareWithFullest(const Stack& stack, const Stack& fullest) {
  Outcome outcome = {.is_exact = std::ranges::equal(stack.frames, fullest.frames, IsSame),
                     .is_complete = stack.complete(),
                     .frames = stack.frames.size()};
  if (stack.frames.size() < 2 || fullest.frames.size() < 2) return outcome;
  const Frame& caller = fullest.frames[1];
  const TrueFrameKind kind =
      caller.is_return_address ? TrueFrameKind::kReturn : TrueFrameKind::kStopped;
  // After a gap, the next frame is some outer caller. One that is inferred fills the gap.
  outcome.has_leaf_caller =
      caller.has_address() ? !caller.after_gap && Matches(stack.frames[1], {caller.address, kind})
                           : IsSame(stack.frames[1], caller);
  return outcome;
}

void Accuracy::Add(const Outcome& outcome, const std::optional<Outcome>& with_none,
                   uint64_t weight) {
  ++stacks;
  exact += outcome.is_exact ? 1 : 0;
  untrue += outcome.is_untrue ? 1 : 0;
  complete += outcome.is_complete ? 1 : 0;
  frames += outcome.frames;
  leaf_callers += outcome.has_leaf_caller ? 1 : 0;
  if (!with_none) recovered.reset();
  if (with_none && recovered && outcome.has_leaf_caller && !with_none->has_leaf_caller)
    ++*recovered;
  weighted_stacks += weight;
  weighted_exact += outcome.is_exact ? weight : 0;
}

bool Accuracy::IsAsGoodAs(const Accuracy& other) const {
  return exact >= other.exact && untrue <= other.untrue && leaf_callers >= other.leaf_callers &&
         frames >= other.frames;
}

}  // namespace truestack
