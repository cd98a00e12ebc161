// Groups diagnoses by cause and module, and ranks the groups.
#pragma once

#include <map>
#include <tuple>

#include "unwind/explain/explanation.h"

namespace truestack {

class Findings {
 public:
  void Add(uint64_t number, const UnwoundSample& sample, const Diagnosis& diagnosis);

  // Largest first. Leaves `need` to the caller.
  std::vector<Finding> Ranked(const FileFinder& finder, Symbolizer& symbolizer) const;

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

  std::map<std::tuple<Cause, const Module*, std::string>, Group> groups_;
};

// Largest first, and then by name.
std::vector<NamedCount> RankCounts(const std::map<std::string, uint64_t>& counts);

}  // namespace truestack
