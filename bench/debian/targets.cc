#include "bench/debian/targets.h"

#include <fmt/format.h>

#include <algorithm>

namespace truestack {
namespace {

constexpr uint64_t kAll = 10000;
// Of the exact stacks. Without it, calling every stack incomplete would cost nothing.
constexpr uint64_t kMinComplete = 9900;

double AsPercent(uint64_t share) { return static_cast<double>(share) / 100; }

}  // namespace

std::vector<std::string> MissedTargets(const Score& score) {
  const auto* target = std::ranges::find(kArchTargets, score.arch, &ArchTarget::arch);
  if (target == kArchTargets.end()) return {score.arch + ": there is no target"};
  const uint64_t sites = score.samples.graded();
  if (sites == 0) return {score.arch + ": no site was graded"};
  const uint64_t exact = score.samples.exact();
  const uint64_t untrue = score.samples.wrong() + score.samples.silent();

  std::vector<std::string> misses;
  if (exact * kAll < sites * target->min_exact) {
    misses.push_back(fmt::format("{}: {} of {} sites are exact, under {}%", score.arch, exact,
                                 sites, AsPercent(target->min_exact)));
  }
  if (untrue * kAll > sites * target->max_untrue) {
    misses.push_back(fmt::format("{}: {} of {} sites are wrong or silent, over {}%", score.arch,
                                 untrue, sites, AsPercent(target->max_untrue)));
  }
  if (score.exact_and_complete * kAll < exact * kMinComplete) {
    misses.push_back(fmt::format("{}: {} of {} exact stacks say that they are complete, under {}%",
                                 score.arch, score.exact_and_complete, exact,
                                 AsPercent(kMinComplete)));
  }
  return misses;
}

}  // namespace truestack
