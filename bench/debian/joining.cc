#include "bench/debian/joining.h"

#include <fmt/format.h>

#include "absl/strings/str_join.h"
#include "golden/check/grade/check.h"
#include "unwind/engine/walk/stack_joiner.h"
#include "unwind/io/status_macros.h"

namespace truestack {

absl::Status JoiningResults::Measure(const std::string& name, const GuestOptions& guest) {
  Unwinder unwinder;
  Stack stack;
  Stack joined;
  std::vector<WalkStep> steps;
  std::map<std::pair<size_t, size_t>, StackJoiner> joiners;  // By stride and phase.
  std::vector<Columns<Verdict>> verdicts;
  const auto observe = [&](const GradedSample& sample) {
    unwinder.Unwind(sample.task, sample.capture, stack, &steps);
    Columns<Verdict>& row = verdicts.emplace_back();
    row[0] = sample.verdict;
    for (size_t index = 0; index < kStrides.size(); ++index) {
      joined = stack;
      joiners[{index, sample.number % kStrides[index]}].Join(
          static_cast<int32_t>(sample.truth.thread), sample.task.arch, sample.capture.stack, steps,
          joined);
      row[1 + index] = Grade(sample.truth, joined);
    }
  };
  std::vector<std::string> warnings;
  ASSIGN_OR_RETURN(
      const CheckResult result,
      CheckProgram(
          {.guest = guest, .capture = {.period = kBasePeriod}, .output = GuestOutput::kDiscard},
          {.observe = observe}, [&](const std::string& text) { warnings.push_back(text); }));
  if (!warnings.empty()) return absl::FailedPreconditionError(absl::StrJoin(warnings, "\n"));
  for (size_t number = 0; number < verdicts.size(); ++number) {
    if (IsRefuted(result.refuted, number)) continue;
    for (const std::string& row : {name, std::string("(all)")}) {
      for (size_t column = 0; column <= kStrides.size(); ++column)
        rows_[row][column].Add(verdicts[number][column]);
    }
  }
  return absl::OkStatus();
}

std::string JoiningResults::Format() const {
  std::string text =
      "Exact stacks with dwarf,8192, and in brackets the wrong or silent ones. With "
      "--join, by instructions between samples.\n\n";
  text += fmt::format("{:10} {:>8} {:>16}", "program", "samples", "without");
  for (const size_t stride : kStrides) text += fmt::format(" {:>16}", stride * kBasePeriod);
  for (const auto& [name, columns] : rows_) {
    text += fmt::format("\n{:10} {:8}", name, columns[0].graded());
    for (const Tally& tally : columns) {
      text += fmt::format(" {:>16}", fmt::format("{} ({})", Percent(tally.exact(), tally.graded()),
                                                 tally.wrong() + tally.silent()));
    }
  }
  return text + "\n";
}

}  // namespace truestack
