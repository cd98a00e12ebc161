#include "generators/truth/parked_stacks.h"

namespace truestack {
namespace {

// A coroutine that ends is parked like any other, and the next one reuses its memory. But those
// that share a stack by copying are alive at the same SP, so several are kept.
constexpr size_t kKeptAtOneSp = 16;
// Bounds the search for a copy. Coroutines that wait at one place mostly have the same callers.
constexpr int kCopiesToTry = 256;

}  // namespace

Ticket ParkedStacks::Park(CallStack stack) {
  const std::lock_guard lock(mutex_);
  const Ticket ticket = {stack.frames.back().sp, ++serials_};
  sp_by_address_[{stack.frames.back().address, ticket.serial}] = ticket.sp;
  auto oldest = stacks_.emplace(ticket, std::move(stack)).first;
  size_t count = 1;
  for (; oldest != stacks_.begin() && std::prev(oldest)->first.sp == ticket.sp; --oldest) ++count;
  if (count > kKeptAtOneSp) Remove(oldest, oldest->second.frames.back().address);
  has_any_ = true;
  return ticket;
}

CallStack ParkedStacks::Remove(Stacks::iterator stack, uint64_t address) {
  sp_by_address_.erase({address, stack->first.serial});
  return std::move(stacks_.extract(stack).mapped());
}

std::optional<CallStack> ParkedStacks::TakeIf(Stacks::iterator stack, Chooser is_chosen) {
  const uint64_t address = stack->second.frames.back().address;
  return is_chosen(stack->second) ? std::optional(Remove(stack, address)) : std::nullopt;
}

std::optional<CallStack> ParkedStacks::TakeAt(uint64_t sp, Chooser is_chosen) {
  const std::lock_guard lock(mutex_);
  for (auto stack = stacks_.upper_bound({sp, UINT64_MAX});
       stack != stacks_.begin() && (--stack)->first.sp == sp;) {
    if (std::optional<CallStack> taken = TakeIf(stack, is_chosen)) return taken;
  }
  return std::nullopt;
}

std::optional<CallStack> ParkedStacks::TakeFrom(std::optional<Ticket> ticket, Chooser is_chosen) {
  if (!ticket) return std::nullopt;
  const std::lock_guard lock(mutex_);
  while (ticket) {
    const auto stack = stacks_.find(*ticket);
    if (stack == stacks_.end()) break;
    if (std::optional<CallStack> taken = TakeIf(stack, is_chosen)) return taken;
    ticket = stack->second.outer;
  }
  return std::nullopt;
}

std::optional<CallStack> ParkedStacks::TakeAny(Chooser is_chosen) {
  const std::lock_guard lock(mutex_);
  for (auto stack = stacks_.begin(); stack != stacks_.end(); ++stack) {
    if (std::optional<CallStack> taken = TakeIf(stack, is_chosen)) return taken;
  }
  return std::nullopt;
}

// A stack that lacks the outer calls of another fits wherever that one does, so the deepest wins.
std::optional<CallStack> ParkedStacks::TakeCopied(uint64_t address, uint64_t sp,
                                                  std::optional<Ticket> likely, Fits fits) {
  const std::lock_guard lock(mutex_);
  auto best = likely ? stacks_.find(*likely) : stacks_.end();
  if (best != stacks_.end() && best->second.frames.back().address == address &&
      fits(best->second, sp - best->first.sp)) {
    return Remove(best, address);
  }
  best = stacks_.end();
  auto entry = sp_by_address_.upper_bound({address, UINT64_MAX});
  for (int tries = 0;
       tries < kCopiesToTry && entry != sp_by_address_.begin() && (--entry)->first.first == address;
       ++tries) {
    const auto stack = stacks_.find({entry->second, entry->first.second});
    const bool is_deeper = best == stacks_.end() || stack->second.depth() > best->second.depth();
    if (is_deeper && fits(stack->second, sp - stack->first.sp)) best = stack;
  }
  return best == stacks_.end() ? std::nullopt : std::optional(Remove(best, address));
}

}  // namespace truestack
