// Chooses how a seed's program is built, and builds it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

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

}  // namespace truestack
