// The value of `--time`, in perf's syntax.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace truestack {

class TimeRanges {
 public:
  // Either seconds, as "1.5,2 7,", or percentages, as "10%/2,30%-40%".
  static absl::StatusOr<TimeRanges> Parse(const std::string& text);

  // If so, nothing is contained until Place() is told the times of the first and the last sample.
  bool is_relative() const { return !shares_.empty(); }
  void Place(uint64_t first, uint64_t last);

  bool Contains(uint64_t time) const;

 private:
  // In nanoseconds, with both ends.
  std::vector<std::pair<uint64_t, uint64_t>> ranges_;
  // In percent.
  std::vector<std::pair<double, double>> shares_;
};

}  // namespace truestack
