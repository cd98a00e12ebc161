// What an output format of `script` is given, and must do. Each format is a *_printer file, which
// script.cc chooses by name.
#pragma once

#include <string>

#include "unwind/engine/stack.h"
#include "unwind/symbols/symbolizer.h"

namespace truestack {

struct UnwoundSample {
  const perf::Record& record;
  const perf::Sample& sample;
  const Task& task;
  const Stack& stack;

  CodeLocation LocationOf(const Frame& frame) const;
  // Its event and period. In a group whose leader `--event` has left out, a member's.
  perf::EventCount ShownCount() const {
    for (const perf::EventCount& each : sample.counts) {
      if (each.event == sample.event) return each;
    }
    return sample.counts.empty() ? perf::EventCount{sample.event, sample.period} : sample.counts[0];
  }
};

// For one thread, and the stacks of one unwinder.
class SamplePrinter {
 public:
  virtual ~SamplePrinter() = default;

  virtual void Print(const UnwoundSample& sample, std::string& out) = 0;
};

}  // namespace truestack
