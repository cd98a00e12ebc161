// The figures of one run of the benchmarks, as a file and as rows to compare with it.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace truestack::bench {

using Figures = std::map<std::string, double>;

struct SavedRun {
  std::string machine;
  std::map<std::string, Figures> benchmarks;

  static absl::StatusOr<SavedRun> Read(const std::string& path);
  absl::Status Write(const std::string& path) const;

  // A line for each figure: its value now, the saved one, and the change.
  std::string Compare(const std::string& benchmark, const Figures& now) const;
};

}  // namespace truestack::bench
