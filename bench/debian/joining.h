// Measures what `--join` is worth: how many cut stacks it completes, and how many of those wrongly.
#pragma once

#include <array>
#include <map>
#include <string>

#include "generators/recorder/guest/guest.h"
#include "golden/check/grade/score.h"

namespace truestack {

class JoiningResults {
 public:
  // Runs the guest once, with perf's default dump. Runs of one name add up.
  absl::Status Measure(const std::string& name, const GuestOptions& guest);
  std::string Format() const;

 private:
  // In instructions. A run is too short for a profile at the longer periods, so every Nth sample of
  // a run at kBasePeriod makes one, and the N such profiles add up.
  static constexpr uint64_t kBasePeriod = 10'007;
  static constexpr std::array<size_t, 3> kStrides = {10, 100, 1000};

  // Without joining, and then for each stride.
  template <typename T>
  using Columns = std::array<T, 1 + kStrides.size()>;

  std::map<std::string, Columns<Tally>> rows_;
};

}  // namespace truestack
