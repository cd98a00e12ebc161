// Fixes the values that the C library fetches behind every program's back and that would differ
// from run to run. They end up in registers and on the stack, and so in the recording.
#pragma once

#include <optional>
#include <random>

#include "generators/kernel_model/target.h"
#include "generators/recorder/channel.h"
#include "generators/recorder/tracing/emulator.h"

namespace truestack {

class Repeatability {
 public:
  // Without a seed, the guest's random bytes are the kernel's.
  Repeatability(const TraceSettings& settings, int32_t task) : own_streams_(settings.streams) {
    if (settings.seed) random_.emplace(*settings.seed + task);
  }

  void AfterSyscall(Cpu& cpu, const SyscallInProgress& call, int64_t result);
  // x86's loader times itself.
  void AfterLoaderReadsTimestamp(Cpu& cpu, Bytes code);

 private:
  std::array<FileIdentity, 2> own_streams_;
  std::optional<std::mt19937_64> random_;
  uint32_t timestamp_ = 0;
};

}  // namespace truestack
