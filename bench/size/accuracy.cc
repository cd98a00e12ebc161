#include "bench/size/accuracy.h"

#include <algorithm>

#include "golden/check/grade/verdict.h"

namespace truestack {
namespace {

bool IsSame(const Frame& a, const Frame& b) {
  return a.address == b.address && a.has_address() == b.has_address();
}

// An inferred frame is a guess at a function, and a gap to `check`, so it earns a capture nothing.
size_t KnownFrames(const Stack& stack) {
  return std::ranges::count_if(stack.frames, &Frame::has_address);
}

// After a gap the next frame is some outer caller, though in a recursion it has the same address.
bool HasLeafCaller(const Stack& stack, uint64_t address, bool is_exact) {
  if (stack.frames.size() < 2) return false;
  const Frame& caller = stack.frames[1];
  return caller.has_address() && caller.address == address && (is_exact || !caller.after_gap);
}

}  // namespace

Outcome CompareWithTruth(const Stack& stack, const TrueStack& truth) {
  const Verdict verdict = Grade(truth, stack);
  const bool is_exact = verdict == Verdict::kExact;
  return {.is_exact = is_exact,
          .is_untrue = IsFailure(verdict),
          .is_complete = stack.complete(),
          .has_leaf_caller =
              truth.frames.size() > 1 && HasLeafCaller(stack, truth.frames[1].address, is_exact),
          .frames = KnownFrames(stack)};
}

Outcome CompareWithFullest(const Stack& stack, const Stack& fullest) {
  const bool agrees = std::ranges::equal(stack.frames, fullest.frames, IsSame);
  const bool is_caller_known =
      fullest.frames.size() > 1 && fullest.frames[1].has_address() && !fullest.frames[1].after_gap;
  return {
      .is_exact = agrees,
      .is_complete = stack.complete(),
      .has_leaf_caller = is_caller_known && HasLeafCaller(stack, fullest.frames[1].address, agrees),
      .frames = KnownFrames(stack)};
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
