// Builds one seed's random program, and audits mutants of its tables.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace truestack::bench {

// Of a mutant that changes a rule at an instruction that ran.
struct Outcome {
  std::string operation;
  std::string description;
  // In the mutated function, which had no finding before.
  bool is_found = false;
  bool is_found_statically = false;
  // Without this, the new rule is only another way to the same caller, as far as gdb can tell.
  bool misleads_gdb = false;
};

struct Trial {
  std::string arch;
  std::string variant;
  int mutants = 0;
  int false_alarms = 0;  // Mutants that changed no rule that ran, and yet the audit's report.
  std::vector<Outcome> outcomes;
};

// Any seven seeds in a row cover the seven architectures. The files go in `directory`.
absl::StatusOr<Trial> RunTrial(uint64_t seed, int mutants, const std::string& directory);

}  // namespace truestack::bench
