// A model of the kernel's sampler: what a perf event keeps of a stopped thread.
#pragma once

#include <vector>

#include "generators/kernel_model/target.h"
#include "unwind/perf_data/records.h"

namespace truestack {

class Sampler {
 public:
  Sampler(const Target& target, const Target& kernel, const perf::Event& event);

  // The result points into this object and into the machine's memory.
  perf::Sample Take(const Machine& machine, uint64_t pc);

 private:
  void WalkFramePointers(const Machine& machine, uint64_t pc);

  const Target& target_;
  const perf::Event& event_;
  const int sp_;              // GDB's number.
  std::vector<int> sources_;  // The task's register for each recorded one, or kNoRegister.
  // Those that hold the PC, which an emulator updates only when it must.
  std::vector<size_t> pc_slots_;
  std::vector<uint64_t> chain_;
  std::vector<uint64_t> registers_;
};

}  // namespace truestack
