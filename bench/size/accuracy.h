// How good the user stacks of one capture are: against the truth, or the fullest capture.
#pragma once

#include <optional>

#include "generators/truth/true_stack.h"
#include "unwind/engine/stack.h"

namespace truestack {

struct Outcome {
  bool is_exact = false;   // It equals what it is compared with.
  bool is_untrue = false;  // Wrong or silent, which only the truth can show.
  bool is_complete = false;
  bool has_leaf_caller = false;  // The right one, with its address.
  size_t frames = 0;             // Those with an address.
};

Outcome CompareWithTruth(const Stack& stack, const TrueStack& truth);
Outcome CompareWithFullest(const Stack& stack, const Stack& fullest);

// Counts of samples, but for `frames`.
struct Accuracy {
  uint64_t stacks = 0;
  uint64_t exact = 0;
  uint64_t untrue = 0;
  uint64_t complete = 0;
  uint64_t frames = 0;
  uint64_t leaf_callers = 0;
  // Leaf callers that the mask `none` does not give. Unknown if its stacks are.
  std::optional<uint64_t> recovered = 0;
  uint64_t weighted_stacks = 0;
  uint64_t weighted_exact = 0;

  void Add(const Outcome& outcome, const std::optional<Outcome>& with_none, uint64_t weight);
  bool IsAsGoodAs(const Accuracy& other) const;
};

}  // namespace truestack
