// One guest thread: counts its instructions, and samples those that are due.
#pragma once

#include <array>

#include "generators/kernel_model/sampler.h"
#include "generators/recorder/tracing/call_tracker.h"
#include "generators/recorder/tracing/repeatability.h"

namespace truestack {

class TracedThread {
 public:
  TracedThread(TracedProcess& process, Cpu& cpu);

  void BeforeInstruction(Instruction& instruction) {
    if (!calls_.FallsThroughTo(instruction) || !OnlyCounts(instruction)) AfterBranch(instruction);
  }
  void BeforeSyscall(int64_t number, std::array<uint64_t, 5> arguments);
  void AfterSyscall(int64_t result);
  void AfterForkInChild();

 private:
  struct CachedSite {
    const Instruction* instruction = nullptr;
    uint64_t return_address = 0;
    std::atomic<uint64_t>* runs = nullptr;
  };

  static void CountAlone(std::atomic<uint64_t>& counter) {
    counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  CachedSite& SlotOf(const Instruction& instruction) {
    return sites_[(instruction.number + return_address_ * 61) % sites_.size()];
  }
  bool IsCurrent(const CachedSite& cached, const Instruction& instruction) const {
    return cached.instruction == &instruction && cached.return_address == return_address_;
  }

  // For an instruction that leaves the stack as it is. Returns false if there is more to do.
  bool OnlyCounts(Instruction& instruction) {
    if (instruction.in_loader || !sampling_) return false;
    if (period_ == 0) {
      const CachedSite& cached = SlotOf(instruction);
      if (!IsCurrent(cached, instruction) || process_.is_shared()) return false;
      CountAlone(*cached.runs);
    } else {
      if (until_sample_ == 1) return false;
      --until_sample_;
      CountAlone(*instructions_);
    }
    calls_.Pass(instruction);
    return true;
  }

  // Each is slower than the one that calls it, and is kept apart so that its caller stays small.
  void AfterBranch(Instruction& instruction);
  [[gnu::noinline]] void AfterAnything(Instruction& instruction);

  std::atomic<uint64_t>& ReachSite(const Instruction& instruction);
  void Sample(uint64_t pc, uint32_t counter);
  void Rename(uint64_t name_address);

  TracedProcess& process_;
  Cpu& cpu_;
  CallTracker calls_;
  Sampler sampler_;
  int32_t tid_;
  Repeatability repeatability_;
  SyscallInProgress syscall_;
  bool loader_read_timestamp_ = false;
  uint64_t return_address_ = 0;  // The innermost, as of the last AfterAnything().

  bool sampling_;
  const uint64_t period_;
  uint64_t until_sample_;
  std::atomic<uint64_t>* instructions_;    // Those that no site counts.
  std::array<CachedSite, 1 << 16> sites_;  // Spares the process's lock and table.
  TrueStack truth_;
};

}  // namespace truestack
