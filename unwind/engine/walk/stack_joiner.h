// Completes a stack that its dump cut short, from the last whole stack of the same thread.
//
// The cut stack's outermost frame must be in the earlier one, with the same return address, SP,
// callee-saved registers and first words. It is then very likely the same call, still in progress.
// Address and SP alone would not do: two callers whose frames are of one size lead to the same
// pair.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "unwind/engine/stack.h"
#include "unwind/engine/walk/walk_step.h"

namespace truestack {

class StackJoiner {
 public:
  // Takes each thread's stacks in order, as one Unwinder made them of `dump` with these `steps`.
  // Frames that it adds have Method::kJoined. `arch` may be null if there are no steps.
  void Join(int32_t tid, const Architecture* arch, Bytes dump, std::span<const WalkStep> steps,
            Stack& stack);

 private:
  // Of all threads together. Past this, what was kept is forgotten.
  static constexpr size_t kMostCallsKept = 300'000;

  class LiveCall {
   public:
    LiveCall(const Architecture& arch, const Frame& frame, const Registers& registers,
             const StackDump& dump);

    const Frame& frame() const { return frame_; }
    bool IsSameAs(const LiveCall& other) const;

   private:
    static constexpr int kWords = 32;

    void Note(int index, uint64_t value);

    Frame frame_;
    uint64_t sp_;
    // Of the words from SP up, and then of the callee-saved registers.
    std::array<uint16_t, 64> digests_ = {};
    uint64_t known_ = 0;  // Which of those the capture holds.
  };

  // By thread, outermost first, with no gaps.
  absl::flat_hash_map<int32_t, std::vector<LiveCall>> calls_;
  size_t kept_ = 0;
};

}  // namespace truestack
