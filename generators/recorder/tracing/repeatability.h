// Fixes the values that the C library fetches behind every program's back and that would differ
// from run to run. They end up in registers and on the stack, and so in the recording.
#pragma once

#include <array>
#include <random>

#include "generators/kernel_model/target.h"
#include "generators/recorder/tracing/emulator.h"

namespace truestack {

struct SyscallInProgress {
  Syscall kind = Syscall::kOther;
  std::array<uint64_t, 5> arguments;
  bool from_loader = false;
};

class Repeatability {
 public:
  explicit Repeatability(uint64_t seed) : random_(seed) {}

  void AfterSyscall(Cpu& cpu, const SyscallInProgress& call, int64_t result);
  // x86's loader times itself.
  void AfterLoaderReadsTimestamp(Cpu& cpu);

 private:
  std::mt19937_64 random_;
  uint32_t timestamp_ = 0;
};

}  // namespace truestack
