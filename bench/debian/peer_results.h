// Every unwinder's score on every architecture, as tables and as a chart.
#pragma once

#include <string>
#include <vector>

#include "golden/check/grade/score.h"

namespace truestack {

class PeerResults {
 public:
  // `group` names a set of programs, whose results are added up.
  void Add(const std::string& group, const UnwinderResult& result);

  // A table for each group.
  std::string Format() const;
  // SVG, of all groups together.
  std::string Chart() const;

  // A sentence for each peer that is missing, has mostly failed, or is exact more often than the
  // engine.
  std::vector<std::string> Misses() const;

 private:
  using Rows = std::vector<UnwinderResult>;

  // In the order of their first results.
  std::vector<std::pair<std::string, Rows>> groups_;
  Rows total_;
};

}  // namespace truestack
