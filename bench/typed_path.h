// Finds a file that was named on the command line of `bazel run`.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace truestack {

// That starts a program among its runfiles, and says where the user was.
inline std::string AsTyped(std::string_view path) {
  const char* directory = std::getenv("BUILD_WORKING_DIRECTORY");
  return std::filesystem::path(directory == nullptr ? "" : directory) / path;
}

}  // namespace truestack
