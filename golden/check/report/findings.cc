#include "golden/check/report/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace truestack {
namespace {

constexpr double kDefaultMaxUngraded = 1;

std::vector<Problem> ProblemsOfSamples(const CheckResult& result,
                                       std::optional<double> max_ungraded) {
  std::vector<Problem> problems;
  const uint64_t ungraded = result.score.samples[Verdict::kUngraded];
  const uint64_t samples = result.score.samples.graded() + ungraded;
  const auto limit_share = [&](Problem::Kind kind, uint64_t count, std::string_view what,
                               double by_default = kDefaultMaxUngraded) {
    const double limit = max_ungraded.value_or(by_default);
    if (100.0 * static_cast<double>(count) <= limit * static_cast<double>(samples)) return;
    problems.push_back({kind, fmt::format("{} {} of {} samples ({}); --max-ungraded allows {:g}%",
                                          what, count, samples, Percent(count, samples), limit)});
  };
  limit_share(Problem::kUngraded, ungraded, "the recorder is not sure of the stacks of");

  // The library under test may be a tiny share. But a running guest may delete a file of its own
  // before it has been read.
  for (const auto& [path, is_missing, count] : result.unusable_files) {
    limit_share(Problem::kFileUnusable, count,
                fmt::format("{} is {}, and is in the stacks of", path,
                            is_missing ? "missing" : "not the file that ran"),
                result.is_stored ? 0 : kDefaultMaxUngraded);
  }

  for (const UnwinderResult& unwinder : result.unwinders) {
    if (!unwinder.has_score()) {
      problems.push_back({Problem::kUnwinderMissing,
                          fmt::format("{} is not installed: {}", unwinder.name, unwinder.message)});
    } else if (unwinder.status != UnwinderStatus::kGraded) {
      limit_share(
          Problem::kPeerFailed, unwinder.unanswered,
          fmt::format("{} {}, and gave no answer for", unwinder.name, NameOf(unwinder.status)));
    }
  }

  const auto has_answered = [&](const UnwinderResult& unwinder) {
    return unwinder.has_score() && unwinder.unanswered < samples;
  };
  if (std::ranges::none_of(result.unwinders, &UnwinderResult::has_score)) return problems;
  if (result.score.samples.graded() == 0) {
    problems.push_back({Problem::kNothingGraded, "there are no samples to grade"});
  } else if (std::ranges::none_of(result.unwinders, has_answered)) {
    problems.push_back({Problem::kNothingGraded, "no unwinder gave a stack for any sample"});
  }
  return problems;
}

}  // namespace

std::string_view NameOf(Problem::Kind kind) {
  return std::array{"guest-end",     "unrecorded",     "ungraded",       "peer-failed",
                    "file-unusable", "module-not-run", "nothing-graded", "unwinder-missing"}[kind];
}

std::vector<Problem> FindProblems(const CheckResult& result, std::optional<double> max_ungraded) {
  std::vector<Problem> problems;
  if (const auto wrong = result.guest.WrongEnding())
    problems.push_back({Problem::kGuestEnd, "the guest " + *wrong});
  if (const auto loss = result.guest.ForbiddenLoss())
    problems.push_back({Problem::kUnrecorded, "the guest " + *loss});
  for (const CheckResult* part : result.Architectures()) {
    for (Problem& problem : ProblemsOfSamples(*part, max_ungraded)) {
      if (!result.other_architectures.empty())
        problem.message = fmt::format("on {}, {}", part->score.arch, problem.message);
      problems.push_back(std::move(problem));
    }
  }
  return problems;
}

std::string DescribeGuestEnd(const GuestEnd& guest) {
  if (!guest.ending) return "";
  return fmt::format("The guest {}.{}{}", guest.ending->Describe(),
                     guest.lost_exec || guest.lost_child ? " Some of it ran unrecorded." : "",
                     guest.left_processes ? " It left processes running, which were killed." : "");
}

}  // namespace truestack
