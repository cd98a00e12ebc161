// The verdicts that a project has accepted, as a text file. docs/formats.md gives the format.
#pragma once

#include <set>

#include "absl/status/statusor.h"
#include "golden/blame/blame.h"

namespace truestack {

struct Baseline {
  struct Section {
    FunctionScores functions;  // A function that is exact has no counts, and none has culprits.
    std::set<CulpritKey> causes;
  };

  std::string arch;
  std::string capture;
  std::map<std::string, Section> unwinders;  // By BaselineNames().
};

Baseline::Section SectionOf(const FunctionScores& functions);

// What a baseline calls these unwinders: a command loses its directories, unless that confuses two.
std::vector<std::string> BaselineNames(const std::vector<std::string>& unwinders);

std::string FormatBaseline(const Baseline& baseline);
absl::StatusOr<Baseline> ReadBaseline(const std::string& path);

}  // namespace truestack
