#include "bench/size/stack_trials.h"

#include <algorithm>

#include "unwind/io/status_macros.h"

namespace truestack {

StackTrials::StackTrials(const Masks& masks, const std::vector<DumpSize>& dumps,
                         TrialUnwinder& unwinder)
    : masks_(masks),
      dumps_(dumps),
      unwinder_(unwinder),
      accuracies_(masks.list.size(),
                  std::vector<std::optional<Accuracy>>(dumps.size(), Accuracy())) {}

absl::Status StackTrials::Unwind(const Subject& subject, const Shape& shape, Stack& stack) {
  return unwinder_.Unwind(subject.record, subject.recapture.Sample(shape, event_, registers_),
                          subject.task, subject.truth, stack);
}

Outcome StackTrials::Remember(const Subject& subject, const Shape& shape, const Stack& stack) {
  const Outcome outcome = subject.truth != nullptr ? CompareWithTruth(stack, *subject.truth)
                                                   : CompareWithFullest(stack, fullest_);
  trials_.push_back({shape.registers, shape.stack, outcome});
  return outcome;
}

absl::StatusOr<std::optional<Outcome>> StackTrials::OutcomeOf(const Subject& subject,
                                                              const Shape& shape) {
  const bool changes_mode =
      shape.has_dump && !std::get<perf::Sample>(subject.record.body).event->has_dump();
  if (shape.lacks_registers || changes_mode || subject.task.arch == nullptr) return std::nullopt;
  const auto is_final = [&](const Outcome& outcome) {
    return outcome.is_complete && unwinder_.knows_when_complete();
  };
  const auto known = std::ranges::find_if(trials_, [&](const Trial& trial) {
    return trial.registers == shape.registers &&
           (trial.stack == shape.stack || (trial.stack < shape.stack && is_final(trial.outcome)));
  });
  if (known == trials_.end()) RETURN_IF_ERROR(Unwind(subject, shape, stack_));
  const Outcome outcome =
      known == trials_.end() ? Remember(subject, shape, stack_) : known->outcome;
  if (shape.lacks_stack && !is_final(outcome)) return std::nullopt;
  return outcome;
}

absl::Status StackTrials::Add(const Subject& subject) {
  trials_.clear();
  with_none_.assign(dumps_.size(), std::nullopt);
  const Shape own = subject.recapture.ShapeUnder({.is_as_recorded = true}, std::nullopt);
  RETURN_IF_ERROR(Unwind(subject, own, fullest_));
  Remember(subject, own, fullest_);
  for (size_t mask = 0; mask < masks_.list.size(); ++mask) {
    for (size_t dump = 0; dump < dumps_.size(); ++dump) {
      std::optional<Accuracy>& accuracy = accuracies_[mask][dump];
      if (!accuracy) continue;
      const Shape shape = subject.recapture.ShapeUnder(masks_.list[mask], dumps_[dump]);
      ASSIGN_OR_RETURN(const std::optional<Outcome> outcome, OutcomeOf(subject, shape));
      if (!outcome) {
        accuracy.reset();
        continue;
      }
      if (mask == 0) with_none_[dump] = outcome;
      accuracy->Add(*outcome, with_none_[dump], subject.weight);
    }
  }
  return absl::OkStatus();
}

}  // namespace truestack
