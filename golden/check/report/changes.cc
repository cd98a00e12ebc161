#include "golden/check/report/changes.h"

namespace truestack {
namespace {

constexpr std::array kMissLevels = {Grades::kIncomplete, Grades::kSilent, Grades::kWrong};

bool HasMoreMisses(const Grades& a, const Grades& b) {
  return std::ranges::any_of(kMissLevels, [&](int at) { return a.AtLeast(at) > b.AtLeast(at); });
}

// A function that grows has more misses, and one that shrinks a larger share. Neither is worse.
bool HasMoreAndLargerShare(const Grades& a, const Grades& b) {
  const auto share = [](const Grades& grades, int at) {
    return static_cast<double>(grades.AtLeast(at)) / std::max<uint64_t>(grades.total(), 1);
  };
  return std::ranges::any_of(kMissLevels, [&](int at) {
    return a.AtLeast(at) > b.AtLeast(at) && share(a, at) > share(b, at);
  });
}

// Whether misses have taken the place of more than `slack` instructions that were better.
bool HasLostGround(const Grades& after, const Grades& before, uint64_t slack) {
  return std::ranges::any_of(kMissLevels, [&](int at) {
    return after.AtLeast(at) > before.AtLeast(at) &&
           after.total() - after.AtLeast(at) + slack < before.total() - before.AtLeast(at);
  });
}

bool HasOnlyKnownCauses(const FunctionScore& score, const Baseline::Section& baseline) {
  return std::ranges::all_of(
      score.culprits, [&](const auto& culprit) { return baseline.causes.contains(culprit.first); });
}

// For a function that ran other instructions than before, or for other callers.
bool IsWorseThoughChanged(const FunctionKey& key, const FunctionScore& after,
                          const Baseline::Section& baseline) {
  const Grades& before = baseline.functions.at(key).instructions;
  if (!HasMoreAndLargerShare(after.instructions, before)) return false;
  if (before.missed() == 0 || !HasOnlyKnownCauses(after, baseline)) return true;
  // It stands for many functions, some of which run or not by chance.
  if (key.function == kUnnamed && key.module != kProgram)
    return HasLostGround(after.instructions, before, before.total() / 100);
  // Each further instruction under a wrong table is a new mistake. Other causes cover whatever
  // code is there.
  const bool has_wrong_table = after.culprits.contains({key, Reason::kWrongTable});
  return has_wrong_table || HasLostGround(after.instructions, before, 0);
}

std::optional<FunctionChange::Kind> ChangeOf(const FunctionKey& key, const FunctionScore& after,
                                             const Baseline::Section& baseline) {
  const FunctionScore& before = baseline.functions.at(key);
  if (after.samples.total() == before.samples.total() &&
      after.instructions.total() == before.instructions.total()) {
    if (HasMoreMisses(after.samples, before.samples)) return FunctionChange::kWorse;
    if (HasMoreMisses(before.samples, after.samples)) return FunctionChange::kBetter;
  } else if (!IsLoader(key)) {
    if (IsWorseThoughChanged(key, after, baseline)) return FunctionChange::kWorse;
    if (HasMoreAndLargerShare(before.instructions, after.instructions))
      return FunctionChange::kBetter;
  }
  return std::nullopt;
}

uint64_t SizeOf(const FunctionChange& change) {
  return (change.after ? change.after : change.before)->samples.missed();
}

// Gives each of `added` that `fits` a function in `removed` that function's place.
template <typename Fits>
void FindRenamed(std::vector<FunctionChange>& added, FunctionScores& removed, const Fits& fits) {
  for (FunctionChange& change : added) {
    if (change.kind == FunctionChange::kRenamed) continue;
    auto old = removed.lower_bound({change.key.module, ""});
    for (; old != removed.end() && old->first.module == change.key.module; ++old) {
      if (!fits(change, old->second)) continue;
      change.kind = FunctionChange::kRenamed;
      change.before = old->second;
      change.old_name = old->first.function;
      removed.erase(old);
      break;
    }
  }
}

}  // namespace

std::string_view NameOf(FunctionChange::Kind kind) {
  return std::array{"worse", "better", "new", "renamed", "removed"}[kind];
}

std::vector<FunctionChange> Compare(const Baseline::Section& baseline, const FunctionScores& now) {
  std::vector<FunctionChange> changes;
  std::vector<FunctionChange> added;
  for (const auto& [key, after] : now) {
    if (const auto old = baseline.functions.find(key); old != baseline.functions.end()) {
      if (const std::optional<FunctionChange::Kind> kind = ChangeOf(key, after, baseline))
        changes.push_back({*kind, key, old->second, after});
    } else if (after.samples.missed() > 0 && !IsLoader(key)) {
      const bool is_known = HasOnlyKnownCauses(after, baseline);
      added.push_back({is_known ? FunctionChange::kNew : FunctionChange::kWorse, key, {}, after});
    }
  }

  FunctionScores removed;
  for (const auto& [key, before] : baseline.functions) {
    if (before.samples.missed() > 0 && !now.contains(key) && !IsLoader(key))
      removed.emplace(key, before);
  }
  FindRenamed(added, removed, [](const FunctionChange& change, const FunctionScore& old) {
    return change.after->instructions == old.instructions;
  });
  FindRenamed(added, removed, [](const FunctionChange& change, const FunctionScore& old) {
    return change.kind == FunctionChange::kWorse &&
           !HasMoreMisses(change.after->instructions, old.instructions);
  });
  changes.insert(changes.end(), added.begin(), added.end());
  for (const auto& [key, before] : removed)
    changes.push_back({FunctionChange::kRemoved, key, before});
  std::ranges::stable_sort(changes, [](const FunctionChange& a, const FunctionChange& b) {
    return a.kind != b.kind ? a.kind < b.kind : SizeOf(a) > SizeOf(b);
  });
  return changes;
}

std::set<std::string> ModulesNotRun(const Baseline::Section& baseline, const FunctionScores& now) {
  std::set<std::string> modules;
  for (const auto& [key, score] : baseline.functions) modules.insert(key.module);
  for (const auto& [key, score] : now) modules.erase(key.module);
  return modules;
}

}  // namespace truestack
