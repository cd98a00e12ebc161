// Unwinds each sample under every mask and dump size, and adds up how good the stacks are.
#pragma once

#include "bench/size/accuracy.h"
#include "bench/size/recapture.h"
#include "bench/size/trial_unwinder.h"

namespace truestack {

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
