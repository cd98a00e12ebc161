// Groups the diagnoses of a recording by cause and module, with what their remedies need.
#pragma once

#include <map>
#include <tuple>

#include "unwind/explain/explanation.h"

namespace truestack {

// Largest first, and then by name.
std::vector<NamedCount> RankCounts(const std::map<std::string, uint64_t>& counts);

class CauseTally {
 public:
  // Takes every record, before any call about it.
  void Apply(const perf::Record& record) { dumps_.Apply(record); }

  // A complete stack shows where stacks end.
  void AddComplete(const UnwoundSample& sample, std::span<const WalkStep> steps);

  struct Added {
    uint32_t finding;             // Its index in All().
    std::optional<CutStack> cut;  // For a short dump.
  };
  // `number` is the sample's.
  Added Add(uint64_t number, const UnwoundSample& sample, std::span<const WalkStep> steps,
            const Diagnosis& diagnosis);

  // In the order that they were first met.
  std::vector<Finding> All(const FileFinder& finder, Symbolizer& symbolizer) const;
  DumpNeed NeedOf(const CutStack& cut) const { return dumps_.Of(cut); }
  // In stack bytes. 0 with no dumps.
  uint64_t deepest_complete() const { return deepest_complete_; }

 private:
  struct Site {
    CodeLocation location;
    uint64_t samples = 0;
  };

  struct Group {
    Finding finding;
    const Module* module;
    std::map<std::pair<const Module*, uint64_t>, Site> sites;
  };

  std::map<std::tuple<Cause, const Module*, std::string>, uint32_t> indexes_;
  std::vector<Group> groups_;
  DumpEstimator dumps_;
  uint64_t deepest_complete_ = 0;
};

}  // namespace truestack
