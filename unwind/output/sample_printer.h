// What an output format of `script` is given, and must do. Each format is a *_printer file, which
// script.cc chooses by name.
#pragma once

#include <algorithm>
#include <string>

#include "unwind/engine/stack.h"
#include "unwind/symbols/symbolizer.h"

namespace truestack {

// A sum stays at the largest number once it gets there.
inline void AddWeight(uint64_t& sum, uint64_t weight) { sum += std::min(weight, UINT64_MAX - sum); }

// In frequency mode, a sample that has no period of its own is given the frequency, which counts
// nothing.
bool HasPeriods(const perf::Event& event);

struct UnwoundSample {
  const perf::Record& record;
  const perf::Sample& sample;
  const Task& task;
  const Stack& stack;

  CodeLocation LocationOf(const Frame& frame) const;
  // Whether outer frames are missing. A kernel thread has none besides the kernel's.
  bool is_cut() const { return stack.stop != Stop::kOutermost && !IsAllInKernel(); }
  // Its event and period. In a group whose leader `--event` has left out, a member's.
  perf::EventCount ShownCount() const {
    for (const perf::EventCount& each : sample.counts) {
      if (each.event == sample.event) return each;
    }
    return sample.counts.empty() ? perf::EventCount{sample.event, sample.period} : sample.counts[0];
  }
  // Gives each event that the sample stands for, with how much of it.
  template <typename Visit>
  void ForEachWeight(Visit visit) const {
    if (sample.counts.empty()) visit(*sample.event, OwnWeight());
    for (const auto& [event, count] : sample.counts) {
      if (count != 0) visit(*event, count);
    }
  }

 private:
  bool IsAllInKernel() const;
  uint64_t OwnWeight() const;
};

// For one thread, and the stacks of one unwinder.
class SamplePrinter {
 public:
  virtual ~SamplePrinter() = default;

  virtual void Print(const UnwoundSample& sample, std::string& out) = 0;
};

}  // namespace truestack
