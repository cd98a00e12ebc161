// A whole process as a contender.
#pragma once

#include "bench/speed/contest.h"

namespace truestack::bench {

using Words = std::vector<std::string>;

inline Words Joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline constexpr char kTruestack[] = "./truestack";

class TimedCommand {
 public:
  explicit TimedCommand(Words words) : words_(std::move(words)) {}

  // Wall-clock seconds. A command that fails is an error.
  absl::StatusOr<double> Run(const std::string& output = "/dev/null");
  Contest::Contender AsContender() {
    return [this] { return Run(); };
  }

  double peak_mib() const { return peak_mib_; }  // Resident, over all runs.

 private:
  Words words_;
  double peak_mib_ = 0;
};

}  // namespace truestack::bench
