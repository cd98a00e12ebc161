// Grades the engine on one seed's program.
#pragma once

#include <string>
#include <vector>

#include "golden/check/grade/grader.h"
#include "golden/harness/random/seed_build.h"

namespace truestack {

struct SeedResult {
  std::vector<Score> scores;  // One for each capture.
  Tally own_code;             // With the stack dump.
  // Those of them that are cut at a return address which is nowhere in the capture.
  uint64_t unrecoverable = 0;
  std::vector<std::string> faults;
};

// A fault is a wrong or silent sample anywhere, a sample in the program's own code that is not
// exact with the whole stack captured, or a warning. `build` must be compiled.
absl::StatusOr<SeedResult> CheckSeed(const SeedBuild& build, const EngineOptions& engine = {});

}  // namespace truestack
