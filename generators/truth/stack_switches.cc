// How a shadow stack follows its thread from one stack to another.
#include "generators/truth/shadow_stack.h"

namespace truestack {
namespace {

// aarch64's swapcontext resumes a few instructions past its call of setcontext.
constexpr uint64_t kResumeDistance = 32;
// Enough to tell a stack from one that was parked at the same place before it was copied away.
constexpr size_t kFramesToRecognize = 8;

}  // namespace

AddressRange ShadowStack::MemoryAround(uint64_t sp) const {
  // A new thread's SP may be the end of its mapping.
  AddressRange memory = process_.mapping_of(sp - 1);
  if (memory.Contains(first_sp_) && sp > first_sp_) memory.start = first_sp_;
  return memory;
}

CallStack ShadowStack::NewStack(uint64_t sp) const {
  const AddressRange memory = MemoryAround(sp);
  return {.frames = {{0, sp + kArgumentsSize, memory.start, memory}}};
}

// As that of a routine that may switch stacks, but has not.
bool ShadowStack::HasSmallFrame(uint64_t sp) const {
  return top().sp - sp <= (stack_.depth() == 0 ? 2 : 1) * kArgumentsSize;
}

// A stack that is nearly full may lie right above the one that its runtime is called on. The step
// from one to the other is then no larger than a frame.
bool ShadowStack::SpansTopOfCalledStack(uint64_t sp) const {
  // A runtime's routines differ by a few words in what they put on that stack first.
  constexpr uint64_t kSlack = 32;
  return stack_.depth() > 0 && sp - top_of_called_stack_ + kSlack <= 2 * kSlack &&
         top().sp > top_of_called_stack_ + kSlack;
}

std::optional<Ticket> ShadowStack::SwitchTo(CallStack next, ControlSite& site) {
  site.switches.store(true, std::memory_order_relaxed);
  CallStack left = std::exchange(stack_, std::move(next));
  stack_.resumes_at = 0;
  past_switch_.reset();
  dropped_.reset();
  if (left.depth() == 0) return left.outer;
  left.frames.back().floor = left.frames.back().memory.start;
  return process_.parked.Park(std::move(left));
}

// A function that moves SP to another stack, and calls there, is the first on that stack.
void ShadowStack::CallOutOfFrame(ControlSite& site, uint64_t sp) {
  Frame& frame = stack_.frames.back();
  const bool has_popped_arguments = sp - frame.sp < kArgumentsSize;
  if (frame.memory.empty() || has_popped_arguments) return;
  if (HasSmallFrame(sp) && !SpansTopOfCalledStack(sp)) return;
  const bool expects_switch = site.switches || frame.floor != frame.memory.start;
  if (!expects_switch && sp < frame.sp) {
    // The mapping may have grown.
    const AddressRange memory = MemoryAround(std::min(frame.sp, frame.memory.end));
    if (memory.Contains(sp - 1)) {
      frame.memory = memory;
      frame.floor = memory.start;
      return;
    }
  }
  const auto is_back = [&](const CallStack& outer) {
    return outer.frames.back().sp - sp < kArgumentsSize;
  };
  std::optional<CallStack> outer =
      stack_.depth() == 0 ? process_.parked.TakeFrom(stack_.outer, is_back) : std::nullopt;
  if (outer) {
    SwitchTo(*std::move(outer), site);
  } else {
    const std::optional<Ticket> left = SwitchTo(NewStack(sp), site);
    stack_.outer = left;
    top_of_called_stack_ = sp;
  }
}

bool ShadowStack::Fits(const CallStack& stack, uint64_t shift, size_t most_frames) const {
  for (size_t depth = stack.depth(); depth > 1 && most_frames > 0; --depth, --most_frames) {
    const Frame& callee = stack.frames[depth];
    const Frame& frame = stack.frames[depth - 1];
    // A function that has no frame yet keeps its return address in a register.
    if (callee.sp < frame.sp && !IsInPlace(frame, callee.sp, shift)) return false;
  }
  return true;
}

// The call that left a stack returns when it is resumed. Or a function is entered on top of it, and
// returns in its place.
bool ShadowStack::Resume(const Transfer& jump) {
  ParkedStacks& parked = process_.parked;
  if (!parked.has_any()) return false;
  const auto returns = [&](const CallStack& stack) {
    const Frame& last = stack.frames.back();
    // A function on top of the stack may lie that near too, but it has yet to return.
    return last.sp == jump.sp &&
           (jump.to == last.address || (jump.to - last.address <= kResumeDistance &&
                                        ReturnAddressAfter(jump) != last.address));
  };
  const auto fits = [&](const CallStack& stack) {
    return returns(stack) && Fits(stack, 0, kFramesToRecognize);
  };
  std::optional<CallStack> next =
      stack_.depth() == 0 ? parked.TakeFrom(stack_.outer, returns) : std::nullopt;
  if (!next) next = parked.TakeAt(jump.sp, fits);
  if (!next) {
    next = parked.TakeAt(jump.sp, returns);
    if (next && ResumeCopy(jump)) {
      parked.Park(*std::move(next));
      return true;
    }
  }
  if (next) {
    if (stack_.is_guess && stack_.depth() == 0 && jump.is_return) Refute(0);
    SwitchTo(*std::move(next), jump.site);
    Return(jump.sp);
    return true;
  }
  next = parked.TakeAt(jump.sp + pushed_size_, [&](const CallStack& stack) {
    return stack.resumes_at == jump.to ||
           (stack.frames.back().address == ReturnAddressAfter(jump) && !HasSmallFrame(jump.sp));
  });
  if (!next) return false;
  SwitchTo(*std::move(next), jump.site);
  return true;
}

// A runtime grows or shrinks a stack by copying it. The copy is known by its return addresses.
bool ShadowStack::ResumeCopy(const Transfer& jump) {
  std::optional<CallStack> next = process_.parked.TakeCopied(
      jump.to, jump.sp, stack_.outer,
      [&](const CallStack& stack, uint64_t shift) { return Fits(stack, shift, SIZE_MAX); });
  if (!next) return false;
  const uint64_t shift = jump.sp - next->frames.back().sp;
  const AddressRange memory = MemoryAround(jump.sp);
  for (Frame& frame : next->frames) {
    frame.sp += shift;
    frame.floor = memory.start;
    frame.memory = memory;
    frame.has_notes = false;
  }
  SwitchTo(*std::move(next), jump.site);
  Return(jump.sp);
  return true;
}

// longjmp, or an exception, ends in a function of another stack.
bool ShadowStack::UnwindParkedStack(const Transfer& jump) {
  const ControlSite* call = process_.call_before(jump.to);
  const auto returns_again = [&](CallStack& stack) { return UnwindToCallerOf(call, jump, stack); };
  // Not in a first function, since a new coroutine on a dead one's memory would look the same.
  const auto lands = [&](CallStack& stack) {
    for (size_t depth = stack.depth(); depth > 1; --depth) {
      if (stack.frames[depth].sp != jump.sp || stack.frames[depth - 1].sp <= jump.sp) continue;
      stack.frames.resize(depth);
      return true;
    }
    return false;
  };
  std::optional<CallStack> next = process_.parked.TakeFrom(
      stack_.outer, [&](CallStack& stack) { return returns_again(stack) || lands(stack); });
  if (!next && call != nullptr) next = process_.parked.TakeAny(returns_again);
  if (!next) return false;
  // This stack's first function has returned there, so it had been running on that stack.
  if (stack_.outer && stack_.depth() == 0 && jump.is_return) Refute(0);
  SwitchTo(*std::move(next), jump.site);
  return true;
}

// No call is live on a stack that is entered for the first time. But code that follows a call
// belongs to a function that was running before, with callers that are not known.
void ShadowStack::StartStack(const Transfer& jump) {
  CallStack next = NewStack(jump.sp);
  next.sure = process_.call_before(jump.to) == nullptr;
  next.is_guess = jump.sp >= top().floor && jump.sp < top().sp;
  const uint64_t planted = ReturnAddressAfter(jump);
  if (planted != jump.to && planted != top().address && process_.is_code(planted))
    next.planted = planted;
  SwitchTo(std::move(next), jump.site);
}

}  // namespace truestack
