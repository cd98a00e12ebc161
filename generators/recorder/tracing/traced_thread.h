// One guest thread: counts its instructions, and samples those that are due.
#pragma once

#include "generators/kernel_model/sampler.h"
#include "generators/recorder/tracing/call_tracker.h"
#include "generators/recorder/tracing/inspector.h"
#include "generators/recorder/tracing/repeatability.h"

namespace truestack {

class TracedThread {
 public:
  TracedThread(TracedProcess& process, Cpu& cpu);

  void BeforeInstruction(Instruction& instruction) {
    if (!calls_.FallsThroughTo(instruction) || !OnlyCounts(instruction)) AfterBranch(instruction);
  }
  // In place of that, once StartInspecting() has been called.
  void InspectBefore(Instruction& instruction) {
    Instruction* previous = calls_.previous();
    BeforeInstruction(instruction);
    if (previous == nullptr || previous->keeps.load(std::memory_order_relaxed) !=
                                   instruction.needs.load(std::memory_order_relaxed))
      inspector_->Inspect(instruction, previous);
  }
  void StartInspecting(InspectedCpu& cpu) {
    inspector_ = MakeInspector(process_, cpu, calls_.stack());
  }
  void BeforeSyscall(int64_t number, SyscallArguments arguments);
  void AfterSyscall(int64_t result);
  void AfterForkInChild();
  // For a call that QEMU lacks, and has just refused for that reason.
  void ReplaceError(int error);

  // The one that a fatal signal is due to, even if a handler has raised that again. Null if it is
  // due to none, or to one that has worked before.
  const Instruction* FaultingInstruction() const;

 private:
  static void CountAlone(Counter& counter) {
    counter.store(counter.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  // For an instruction that leaves the stack as it is. Returns false if there is more to do.
  bool OnlyCounts(Instruction& instruction) {
    if (instruction.reads_timestamp || !sampling_) return false;
    if (period_ == 0) {
      if (process_.is_shared()) return false;
      if (instruction.last_return_address != return_address_) [[unlikely]] {
        Counter* runs = process_.CachedSite(instruction, return_address_);
        if (runs == nullptr) return false;
        instruction.last_return_address = return_address_;
        instruction.last_runs = runs;
      }
      CountAlone(*instruction.last_runs);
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

  Counter& ReachSite(const Instruction& instruction);
  void Sample(uint64_t pc, uint32_t counter);
  bool HasNeverFinished(const Instruction* instruction) const;
  void Rename(uint64_t name_address);

  TracedProcess& process_;
  Cpu& cpu_;
  CallTracker calls_;
  std::unique_ptr<Inspector> inspector_;
  Sampler sampler_;
  int32_t tid_;
  Repeatability repeatability_;
  SyscallInProgress syscall_;
  uint64_t sp_before_clone_ = 0;
  int replaced_error_ = 0;
  const Instruction* last_syscall_ = nullptr;
  const Instruction* faulted_ = nullptr;         // The last whose first run a handler cut short.
  const Instruction* timestamp_read_ = nullptr;  // The last one, if the loader read the clock.
  uint64_t return_address_ = 0;                  // The innermost, as of the last AfterAnything().

  bool sampling_;
  const uint64_t period_;
  uint64_t until_sample_;
  Counter* instructions_;  // Those that no site counts.
  bool has_sent_stack_ = false;
};

}  // namespace truestack
