#include "bench/debian/results.h"

#include <fmt/format.h>

#include "golden/check/grade/score.h"

namespace truestack {
namespace {

// Shares are of sites, in hundredths of a percent, so that comparing them is exact.
constexpr uint64_t kAll = 10000;
constexpr uint64_t kMaxUngraded = 100;

struct AccuracyTarget {
  uint64_t min_exact;
  uint64_t max_untrue = 10;  // Wrong or silent, in thousandths of a percent.
  // Of the exact stacks. Without it, calling every stack incomplete would cost nothing.
  uint64_t min_complete = 9900;
};

// Debian's armv7 programs have few tables, and a sample does not tell Thumb code from Arm's.
// Generated code has no file, so nothing vouches for a frame-pointer link through it.
AccuracyTarget AccuracyTargetOf(std::string_view arch, Runtime runtime) {
  const bool is_arm = arch == "armv7";
  if (runtime == Runtime::kC) return is_arm ? AccuracyTarget{9700, 2} : AccuracyTarget{9990};
  if (runtime == Runtime::kGo || runtime == Runtime::kMusl) return {is_arm ? 9800U : 9950U};
  return {.min_exact = 9500, .min_complete = 0};
}

double AsPercent(uint64_t share) { return static_cast<double>(share) / 100; }

constexpr std::string_view kProgramRow =
    "{:8} {:8} {:>8} {:>9} {:>10} {:>6} {:>6} {:>8} {:>9} {:>9} {:>9}\n";
constexpr std::string_view kModuleRow = "{:8} {:28} {:>8} {:>9} {:>9} {:>10} {:>6} {:>6}\n";

// The targets are in hundredths of a percent, and one more digit shows the margin.
std::string Share(uint64_t part, uint64_t whole) { return Percent(part, whole, /*decimals=*/3); }

std::string ExactShare(const Tally& tally) { return Share(tally.exact(), tally.graded()); }

std::string ProgramRow(std::string_view program, const Score& score) {
  const Tally& sites = score.samples;
  return fmt::format(kProgramRow, score.arch, program, sites.graded(), ExactShare(sites),
                     sites.incomplete(), sites.silent(), sites.wrong(), sites[Verdict::kUngraded],
                     ExactShare(score.weighted), Share(score.right_callers, sites.graded()),
                     Share(score.exact_and_complete, sites.exact()));
}

std::string ModuleRow(std::string_view module, const Tally& sites, const Score& total) {
  return fmt::format(kModuleRow, total.arch, module, sites.graded(),
                     Share(sites.graded(), total.samples.graded()), ExactShare(sites),
                     sites.incomplete(), sites.silent(), sites.wrong());
}

}  // namespace

std::vector<std::string> MissedTargets(const Score& score, Runtime runtime) {
  const AccuracyTarget target = AccuracyTargetOf(score.arch, runtime);
  const uint64_t sites = score.samples.graded();
  if (sites == 0) return {score.arch + ": no site was graded"};
  const uint64_t exact = score.samples.exact();
  const uint64_t untrue = score.samples.wrong() + score.samples.silent();

  std::vector<std::string> misses;
  if (exact * kAll < sites * target.min_exact) {
    misses.push_back(fmt::format("{}: {} of {} sites are exact, under {}%", score.arch, exact,
                                 sites, AsPercent(target.min_exact)));
  }
  if (untrue * kAll * 10 > sites * target.max_untrue) {
    misses.push_back(fmt::format("{}: {} of {} sites are wrong or silent, over {}%", score.arch,
                                 untrue, sites, AsPercent(target.max_untrue) / 10));
  }
  const uint64_t ungraded = score.samples[Verdict::kUngraded];
  if (ungraded * kAll > (sites + ungraded) * kMaxUngraded) {
    misses.push_back(fmt::format("{}: {} of {} sites are ungraded, over {}%", score.arch, ungraded,
                                 sites + ungraded, AsPercent(kMaxUngraded)));
  }
  if (score.exact_and_complete * kAll < exact * target.min_complete) {
    misses.push_back(fmt::format("{}: {} of {} exact stacks say that they are complete, under {}%",
                                 score.arch, score.exact_and_complete, exact,
                                 AsPercent(target.min_complete)));
  }
  return misses;
}

void Results::Add(const std::string& program, const Score& score,
                  const std::map<std::string, Tally>& modules) {
  ArchResults& results = captures_[score.capture][score.arch];
  results.programs.emplace_back(program, score);
  results.total.arch = score.arch;
  results.total.Add(score);
  for (const auto& [path, tally] : modules)
    results.modules[path.substr(path.rfind('/') + 1)].Add(tally);
}

std::string Results::Format() const {
  std::string text;
  for (const auto& [capture, archs] : captures_) {
    text += fmt::format("Programs, with {}\n", capture);
    text += fmt::format(kProgramRow, "arch", "program", "sites", "exact", "incomplete", "silent",
                        "wrong", "ungraded", "weighted", "caller", "complete");
    for (const auto& [arch, results] : archs) {
      for (const auto& [program, score] : results.programs) text += ProgramRow(program, score);
      text += ProgramRow("all", results.total);
    }
    text += "\n";
  }
  for (const auto& [capture, archs] : captures_) {
    text += fmt::format("Modules, with {}\n", capture);
    text += fmt::format(kModuleRow, "arch", "module", "sites", "of all", "exact", "incomplete",
                        "silent", "wrong");
    for (const auto& [arch, results] : archs) {
      for (const auto& [module, sites] : results.modules)
        text += ModuleRow(module, sites, results.total);
    }
    text += "\n";
  }
  return text +
         "weighted: exact, by how often each site ran. caller: the immediate caller is right.\n"
         "complete: exact stacks that say so. ungraded: the recorder is not sure of the truth.\n";
}

std::vector<std::string> Results::Misses() const {
  std::vector<std::string> misses;
  if (const auto whole = captures_.find(kWholeStack); whole != captures_.end()) {
    for (const auto& [arch, results] : whole->second) {
      for (std::string& miss : MissedTargets(results.total, runtime_))
        misses.push_back(std::move(miss));
    }
  }
  return misses;
}

}  // namespace truestack
