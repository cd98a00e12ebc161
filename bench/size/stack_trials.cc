#include "bench/size/stack_trials.h"

#include <algorithm>

#include "golden/check/grade/verdict.h"
#include "unwind/io/status_macros.h"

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
