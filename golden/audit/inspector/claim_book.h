// What one guest process knows of its tables, and of each instruction that has run. The plugin
// reads no file, so it asks the audit for a few pages at a time.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <unordered_map>

#include "golden/audit/inspector/live_frame.h"
#include "golden/audit/inspector/remarks.h"

namespace truestack::audit {

struct KnownClaim : Claim {
  uint32_t id;
  std::optional<QuickRow> quick = std::nullopt;
  std::optional<QuickRow> quick_at_calls = std::nullopt;
};

// Threads share these. A race costs at most a remark that is made twice.
struct InstructionNotes {
  const KnownClaim* claim = nullptr;
  std::optional<Signing> signing;
  std::atomic<uint16_t> runs = 0;  // Counted only until it is hot.
  std::atomic<bool> was_judged = false;
  std::atomic<bool> was_called = false;
  std::atomic<bool> has_called = false;
  // The lapses that have been told: as it is about to run, during a call, and in the other table.
  struct Told {
    std::atomic<Items> wrong = 0;
    std::atomic<Items> origins = 0;
  };
  std::array<Told, 3> told;
  std::atomic<Items> excused = 0;
};

class ClaimBook {
 public:
  // With a claim's number, in Instruction::keeps: only its slots need be looked at.
  static constexpr uint32_t kUnlessStored = 1U << 31;

  explicit ClaimBook(TracedProcess& process);

  InstructionNotes& NotesOf(Instruction& instruction, const Machine& machine) {
    void* notes = instruction.notes.load(std::memory_order_acquire);
    return notes != nullptr ? *static_cast<InstructionNotes*>(notes) : Meet(instruction, machine);
  }

  // For one that the next instruction shares a claim with. Once it is hot, the audit is asked what
  // it can spoil, and only that is looked at after it.
  void CountRun(Instruction& instruction, InstructionNotes& notes) {
    constexpr uint16_t kHot = 500;
    const uint16_t runs = notes.runs.load(std::memory_order_relaxed);
    if (runs > kHot) return;
    notes.runs.store(runs + 1, std::memory_order_relaxed);
    if (runs == kHot) LearnRecheck(instruction, notes);
  }

  void Tell(const Remark& remark);

 private:
  struct Range {
    uint64_t start;
    const KnownClaim* claim;
  };

  InstructionNotes& Meet(Instruction& instruction, const Machine& machine);
  const KnownClaim& ClaimAt(uint64_t address);
  void LearnRecheck(Instruction& instruction, InstructionNotes& notes);
  void ForgetIfUnmapped();

  TracedProcess& process_;
  const Architecture& arch_;
  const std::vector<Cell> cells_;
  uint64_t unmappings_ = 0;
  std::deque<KnownClaim> claims_;  // The first stands for all code that is not audited.
  std::deque<InstructionNotes> notes_;
  std::map<uint64_t, Range> by_end_;
  std::unordered_map<uint64_t, RecheckAfter> rechecks_;
};

}  // namespace truestack::audit
