// Which functions an unwinder does worse or better in than its baseline says.
#pragma once

#include "golden/check/report/baseline.h"

namespace truestack {

struct FunctionChange {
  enum Kind : uint8_t {
    kWorse,
    kBetter,
    kNew,      // It has misses, but all for causes that the baseline has.
    kRenamed,  // It takes the place of a function that had as many misses.
    kRemoved,  // It had misses.
  };

  Kind kind;
  FunctionKey key;
  std::optional<FunctionScore> before;
  std::optional<FunctionScore> after;
  std::string old_name;
};

std::string_view NameOf(FunctionChange::Kind kind);

// The worse ones come first, and the largest of each kind. docs/ci.md gives the rules.
std::vector<FunctionChange> Compare(const Baseline::Section& baseline, const FunctionScores& now);

// Those of the baseline's modules that have no sample now.
std::set<std::string> ModulesNotRun(const Baseline::Section& baseline, const FunctionScores& now);

}  // namespace truestack
