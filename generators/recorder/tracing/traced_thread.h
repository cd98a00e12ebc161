// One guest thread: counts its instructions, and samples those that are due.
#pragma once

#include <functional>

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
  // In place of that for each of its instructions. If it returns false, they must be run singly.
  bool BeforeBlock(Block& block) {
    if ((!is_alone_ && process_.has_threads()) || !block.IsKnown(process_)) return false;
    Instruction& first = block.first();
    if (calls_.FallsThroughTo(first) || calls_.BranchesInFrameTo(first)) {
      calls_.Pass(first);
    } else if (!ReachBlock(first)) {
      return false;
    }
    // To come to `first` again then looks like an instruction that repeats, which changes nothing.
    if (!CountBlock(block)) return false;
    calls_.PassRestOf(block);
    return true;
  }
  // `run_blocks` is called whenever the thread has gone some way without a sample.
  void OfferBlocks(std::function<void()> run_blocks) { run_blocks_ = std::move(run_blocks); }
  // In place of BeforeInstruction(), once StartInspecting() has been called.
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
  // Blocks must be translated too, which pays only where code has been repeating itself.
  static constexpr uint32_t kBranchesBeforeBlocks = 4096;

  static void CountAlone(Counter& counter, uint64_t count = 1) {
    counter.store(counter.load(std::memory_order_relaxed) + count, std::memory_order_relaxed);
  }

  // Returns false if a sample is due in it.
  bool CountBlock(Block& block) {
    if (period_ != 0) {
      const size_t size = block.instructions().size();
      if (until_sample_ <= size) return false;
      until_sample_ -= size;
      CountAlone(*instructions_, size);
      return true;
    }
    Counter* runs = block.RunsUnder(process_, return_address_);
    if (runs == nullptr) return false;
    if (is_alone_) [[likely]] {
      CountAlone(*runs);
    } else {
      runs->fetch_add(1, std::memory_order_relaxed);
    }
    return true;
  }
  [[gnu::noinline]] void Uncount(std::span<Instruction* const> instructions);
  bool ReachBlock(Instruction& first);
  void Reach(Instruction& instruction);

  // Returns false if the site must be looked up, or other threads may be counting it.
  bool CountRecentSite(Instruction& instruction) {
    if (process_.is_shared()) return false;
    if (instruction.last_return_address != return_address_) [[unlikely]] {
      Counter* runs = process_.CachedSite(instruction, return_address_);
      if (runs == nullptr) return false;
      instruction.last_return_address = return_address_;
      instruction.last_runs = runs;
    }
    CountAlone(*instruction.last_runs);
    return true;
  }
  // For an instruction that leaves the stack as it is. Returns false if there is more to do.
  bool OnlyCounts(Instruction& instruction) {
    if (instruction.reads_timestamp || !sampling_) return false;
    if (period_ == 0) {
      if (!CountRecentSite(instruction)) return false;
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
  uint64_t return_address_ = 0;                  // The innermost, as of the last Reach().

  bool is_alone_;  // It is the first thread, and has started no other, and no process.
  bool sampling_;
  const uint64_t period_;
  uint64_t until_sample_;
  Counter* instructions_;  // Those that no site counts.
  bool has_sent_stack_ = false;

  std::function<void()> run_blocks_;
  uint32_t until_blocks_ = kBranchesBeforeBlocks;
};

}  // namespace truestack
