// Finds and runs a helper program, with no shell in between.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace truestack {

std::optional<std::string> FindOnPath(const std::string& name);

// The null-terminated array that exec takes. It points into `words`.
std::vector<char*> ExecArray(const std::vector<std::string>& words);

struct CommandResult {
  int exit_code;  // 128 plus the signal, if one ended it.
  std::string output;
  std::string errors;
};

absl::StatusOr<CommandResult> RunCommand(const std::vector<std::string>& arguments);

}  // namespace truestack
