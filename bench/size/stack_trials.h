// Unwinds each sample under every mask and dump size, and adds up how good its user stacks are:
// against the truth, or else against those of the fullest capture.
#pragma once

#include <optional>

#include "bench/size/recapture.h"
#include "bench/size/trial_unwinder.h"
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

class StackTrials {
 public:
  // `dumps` rise. All three outlive this.
  StackTrials(const Masks& masks, const std::vector<DumpSize>& dumps, TrialUnwinder& unwinder);

  struct Subject {
    const perf::Record& record;
    const Recapture& recapture;
    const Task& task;
    const TrueStack* truth;  // May be null.
    uint64_t weight;
  };
  absl::Status Add(const Subject& subject);

  // What the recording's own capture gave for the last sample.
  const Stack& fullest() const { return fullest_; }
  // Unknown if the recording lacked something for any sample.
  const std::optional<Accuracy>& accuracy(size_t mask, size_t dump) const {
    return accuracies_[mask][dump];
  }

 private:
  // What was learnt of the current sample, so that no capture is unwound twice.
  struct Trial {
    uint64_t registers;
    size_t stack;
    Outcome outcome;
  };

  absl::Status Unwind(const Subject& subject, const Shape& shape, Stack& stack);
  absl::StatusOr<std::optional<Outcome>> OutcomeOf(const Subject& subject, const Shape& shape);
  Outcome Remember(const Subject& subject, const Shape& shape, const Stack& stack);

  const Masks& masks_;
  const std::vector<DumpSize>& dumps_;
  TrialUnwinder& unwinder_;
  std::vector<std::vector<std::optional<Accuracy>>> accuracies_;

  std::vector<Trial> trials_;
  std::vector<std::optional<Outcome>> with_none_;
  Stack fullest_;
  Stack stack_;
  perf::Event event_;
  std::vector<uint64_t> registers_;
};

}  // namespace truestack
