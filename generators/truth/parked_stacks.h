// The stacks that a process's threads have left in mid-call. Any of its threads may resume one.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "generators/truth/call_stack.h"

namespace truestack {

class ParkedStacks {
 public:
  // Whether the stack's return addresses are in memory, `shift` bytes from where they were.
  using Fits = absl::FunctionRef<bool(const CallStack& stack, uint64_t shift)>;
  // It may change a stack only if it returns true.
  using Chooser = absl::FunctionRef<bool(CallStack& stack)>;

  bool has_any() const { return has_any_.load(std::memory_order_relaxed); }

  // The stack has a call.
  Ticket Park(CallStack stack);

  // Of those whose innermost call was made at `sp`, the last to be parked that is chosen.
  std::optional<CallStack> TakeAt(uint64_t sp, Chooser is_chosen);
  // The stack of that ticket, or else one that it was called from, and so on.
  std::optional<CallStack> TakeFrom(std::optional<Ticket> ticket, Chooser is_chosen);
  std::optional<CallStack> TakeAny(Chooser is_chosen);
  // One that has been copied to where its innermost call returns to `address` with `sp`. `likely`
  // is tried first.
  std::optional<CallStack> TakeCopied(uint64_t address, uint64_t sp, std::optional<Ticket> likely,
                                      Fits fits);

 private:
  using Stacks = std::map<Ticket, CallStack>;

  // `address` is that of the stack's innermost call when it was parked.
  CallStack Remove(Stacks::iterator stack, uint64_t address);
  std::optional<CallStack> TakeIf(Stacks::iterator stack, Chooser is_chosen);

  std::mutex mutex_;
  Stacks stacks_;
  // By the address that the innermost call returns to, and then by serial number.
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> sp_by_address_;
  uint64_t serials_ = 0;
  std::atomic<bool> has_any_ = false;
};

}  // namespace truestack
