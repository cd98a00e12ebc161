// Builds one seed's program, in a way that the seed chooses, and grades the engine on it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "golden/check/grade/grader.h"

namespace truestack {

struct SeedBuild {
  std::string name;  // Such as "armv7-O2-nofp-clang-stripped".
  std::string source;
  std::string program;
  std::string unstripped;  // The same as `program`, unless that is stripped.
  std::vector<std::vector<std::string>> commands;

  std::string ShellCommand() const;
};

// Any four seeds in a row cover the four architectures. The files go in `directory`.
SeedBuild PlanBuild(uint64_t seed, const std::string& directory);

absl::Status Compile(const SeedBuild& build, const std::string& text);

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
