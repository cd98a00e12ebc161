// One guest thread: counts its instructions, and samples those that are due.
#pragma once

#include <array>

#include "generators/kernel_model/sampler.h"
#include "generators/recorder/plugin/call_tracker.h"
#include "generators/recorder/plugin/repeatability.h"

namespace truestack {

class TracedThread {
 public:
  TracedThread(TracedProcess& process, unsigned cpu_index);

  void BeforeInstruction(Instruction& instruction);
  void BeforeSyscall(int64_t number, std::array<uint64_t, 5> arguments);
  void AfterSyscall(int64_t result);
  void AfterForkInChild();

 private:
  struct CachedSite {
    const Instruction* instruction = nullptr;
    uint64_t return_address = 0;
    std::atomic<uint64_t>* runs = nullptr;
  };

  std::atomic<uint64_t>& ReachSite(const Instruction& instruction);
  void Sample(uint64_t pc, uint32_t counter);
  void Rename(uint64_t name_address);

  TracedProcess& process_;
  qemu::Cpu cpu_;
  CallTracker calls_;
  Sampler sampler_;
  int32_t tid_;
  Repeatability repeatability_;
  SyscallInProgress syscall_;
  bool loader_read_timestamp_ = false;

  bool sampling_;
  const uint64_t period_;
  uint64_t until_sample_;
  std::atomic<uint64_t>* instructions_;    // Those that no site counts.
  std::array<CachedSite, 1 << 14> sites_;  // Spares the process's lock and table.
  TrueStack truth_;
  ByteWriter trailer_;
};

}  // namespace truestack
