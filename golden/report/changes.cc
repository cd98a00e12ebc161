#include "golden/report/changes.h"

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

// Samples depend on the callers too, so they are compared only if the function ran as before.
bool IsWorse(const FunctionScore& a, const FunctionScore& b) {
  const bool ran_alike =
      a.samples.total() == b.samples.total() && a.instructions.total() == b.instructions.total();
  return ran_alike ? HasMoreMisses(a.samples, b.samples)
                   : HasMoreAndLargerShare(a.instructions, b.instructions);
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
      if (IsWorse(after, old->second)) {
        changes.push_back({FunctionChange::kWorse, key, old->second, after});
      } else if (IsWorse(old->second, after)) {
        changes.push_back({FunctionChange::kBetter, key, old->second, after});
      }
    } else if (after.samples.missed() > 0) {
      const bool is_known = std::ranges::all_of(after.culprits, [&](const auto& culprit) {
        return baseline.causes.contains(culprit.first);
      });
      added.push_back({is_known ? FunctionChange::kNew : FunctionChange::kWorse, key, {}, after});
    }
  }

  FunctionScores removed;
  for (const auto& [key, before] : baseline.functions) {
    if (before.samples.missed() > 0 && !now.contains(key)) removed.emplace(key, before);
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

}  // namespace truestack
