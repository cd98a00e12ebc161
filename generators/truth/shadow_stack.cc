#include "generators/truth/shadow_stack.h"

#include <algorithm>

namespace truestack {
namespace {

// Bounds the size of one sample's truth.
constexpr size_t kMaxDepth = 250'000;
// Of a deeper stack, which is not graded, only the innermost calls are kept.
constexpr size_t kKeptOfTooDeep = 64;
// A function may save LR in its caller's frame. This is s390x's room for that.
constexpr uint64_t kLargestLinkageArea = 160;

}  // namespace

ShadowStack::ShadowStack(ShadowProcess& process, const ThreadProbe& probe, uint64_t pushed_size,
                         uint64_t sp)
    : process_(process),
      probe_(probe),
      pushed_size_(pushed_size),
      first_sp_(sp),
      stack_(NewStack(sp)) {}

// It is filled in place, since a copy would wait for the stores that made it.
inline ShadowStack::Frame& ShadowStack::Push() {
  unchanged_ = std::min(unchanged_, stack_.depth());
  dropped_.reset();
  Frame& frame = stack_.frames.emplace_back();
  frame.unconfirmed = frame.entered = next_sample();
  return frame;
}

void ShadowStack::Push(Frame frame) {
  frame.unconfirmed = frame.entered = next_sample();
  Push() = frame;
}

void ShadowStack::Call(ControlSite& site, uint64_t return_address, uint64_t sp, bool has_own_link) {
  sp += pushed_size_;
  if (sp <= top().floor || sp > top().sp || site.switches.load(std::memory_order_relaxed))
      [[unlikely]] {
    CallOutOfFrame(site, sp);
  }
  site.frame_size.store(top().sp - sp, std::memory_order_relaxed);
  Frame& frame = Push();
  frame.address = return_address;
  frame.sp = sp;
  frame.memory = stack_.frames[stack_.depth() - 1].memory;
  frame.floor = frame.memory.start;
  frame.has_own_link = has_own_link;
}

bool ShadowStack::IsInPlace(const Frame& frame, uint64_t callee_sp, uint64_t shift) const {
  const uint64_t linkage_area = pushed_size_ == 0 ? kLargestLinkageArea : 0;
  return probe_.IsInMemory(frame.address, {callee_sp + shift, frame.sp + linkage_area + shift});
}

// That confirms the innermost frame. The samples so far were right about the next one too if its
// address is still on the stack, whatever later overwrites it.
void ShadowStack::Return(uint64_t sp) {
  stack_.frames.pop_back();
  dropped_.reset();
  Frame& frame = stack_.frames.back();
  if (frame.unconfirmed < next_sample() && stack_.depth() > 0 && IsInPlace(frame, sp))
    frame.unconfirmed = next_sample();
}

// Ends the frame at that depth and those inside it, none of which has returned.
void ShadowStack::Drop(size_t depth, const Transfer& jump) {
  Frame& frame = stack_.frames[depth];
  // Its callee made a call with no frame, and so gave its return address up from the start.
  if (pushed_size_ == 0 && depth < stack_.depth() && stack_.frames[depth + 1].sp == frame.sp &&
      frame.kind == TrueFrameKind::kReturn && !stack_.frames[depth + 1].has_own_link) {
    Refute(frame.entered);
  }
  frame.has_notes = false;
  // On armv7 a throw itself leaves the address in LR.
  const bool may_come_back =
      frame.kind == TrueFrameKind::kReturn && frame.address != jump.to && frame.address != jump.lr;
  dropped_ = may_come_back ? std::optional(frame) : std::nullopt;
  stack_.frames.resize(depth);
  stack_.frames.back().entered = next_sample();
}

void ShadowStack::Refute(uint64_t first_sample) {
  std::vector<SampleRange>& samples = stack_.samples;
  const auto first = std::ranges::upper_bound(samples, first_sample, {}, &SampleRange::end);
  if (first == samples.end()) return;
  const SampleRange kept = {first->first, first_sample};
  first->first = std::max(first->first, first_sample);
  process_.refute({first, samples.end()});
  samples.erase(first, samples.end());
  if (kept.first < kept.end) samples.push_back(kept);
}

void ShadowStack::Jump(const Transfer& jump) {
  const Frame& frame = top();
  if (jump.to == frame.address && stack_.depth() > 0 &&
      (jump.sp - frame.sp < kArgumentsSize || frame.has_own_link)) [[likely]] {
    // Threads share the site, so it is written only once.
    if (!jump.site.has_returned.load(std::memory_order_relaxed)) jump.site.has_returned = true;
    return Return(jump.sp);
  }
  const bool switches = jump.site.switches.load(std::memory_order_relaxed);
  const bool is_far = switches || !IsNear(jump.from, jump.to);
  if (HoldsSp(jump.sp) && (!switches || HasSmallFrame(jump.sp))) {
    // Coroutines that share a mapping give no sign of a switch but where it ends.
    if ((is_far || jump.is_return) && Resume(jump)) return;
    if (jump.is_return) return ReturnWithinFrame(jump);
    return JumpWithinFrame(jump, is_far);
  }
  if (Resume(jump) || JumpToCaller(jump) || ReturnPastFrames(jump) || ReturnAgain(jump) ||
      ResumeCopy(jump) || (is_far && UnwindParkedStack(jump))) {
    return;
  }
  // A near jump is in a routine that has loaded SP and runs on. Snapshot() reports the doubt.
  if (is_far && !Land(jump)) StartStack(jump);
}

void ShadowStack::JumpWithinFrame(const Transfer& jump, bool is_far) {
  // An interpreter that has caught an exception rebuilds the frame of its call by hand.
  if (dropped_ && jump.sp + pushed_size_ == dropped_->sp &&
      ReturnAddressAfter(jump) == dropped_->address) {
    return Push(*dropped_);
  }
  // A function that leaves with no frame and no return address is longjmp, or was only jumped to.
  // A JIT's exits call a handler, to tell it by LR which exit they are.
  while ((is_far || jump.to == jump.lr) && pushed_size_ == 0 && stack_.depth() > 0 &&
         HasReplacedLr(jump.sp, jump.lr) && top().kind == TrueFrameKind::kReturn &&
         !probe_.IsInRegister(top().address)) {
    if (ReturnAgain(jump)) return;
    // But aarch64's swapcontext points LR at code of its own, which fetches the address again.
    if (jump.to != jump.lr && IsNear(jump.from, jump.lr) &&
        process_.call_before(jump.lr) == nullptr) {
      stack_.resumes_at = jump.lr;
      return;
    }
    Refute(top().entered);
    Drop(stack_.depth(), jump);
  }
}

// A function may return with a frame that it has made for its caller. A retpoline's return is only
// a jump.
void ShadowStack::ReturnWithinFrame(const Transfer& jump) {
  if (stack_.depth() > 0 && jump.to == top().address) {
    Return(jump.sp);
  } else if (stack_.depth() > 0 && jump.sp == top().sp) {
    ReturnElsewhere(jump);
  } else if (stack_.depth() > 0) {
    // The end of a call that is not here: code has made its frame by hand, or kept it elsewhere.
    if (process_.call_before(jump.to) != nullptr) Refute(top().entered);
  } else if (process_.call_before(jump.to) != nullptr) {
    // Likewise, or else the first function did have a caller.
    Refute(0);
    stack_.sure &= jump.sp + kArgumentsSize < base();
  } else if (jump.to == stack_.planted) {
    stack_.planted = 0;
    past_switch_.reset();
  }
}

// The innermost call has ended, and not at its return address, which something has overwritten.
void ShadowStack::ReturnElsewhere(const Transfer& jump) {
  if (ReturnPastFrames(jump) || ReturnAgain(jump)) return;
  Refute(top().unconfirmed);
  Drop(stack_.depth(), jump);
}

// For a jump that leaves SP in the frame of the innermost caller. Code that changes its arguments
// pops its return address, and pushes it again wherever they end.
bool ShadowStack::JumpToCaller(const Transfer& jump) {
  if (stack_.depth() == 0 || top().kind != TrueFrameKind::kReturn) return false;
  Frame& frame = stack_.frames.back();
  if (jump.sp + pushed_size_ <= frame.sp || jump.sp >= stack_.frames[stack_.depth() - 1].sp)
    return false;
  if (jump.to == frame.address) {
    Return(jump.sp);
  } else if (jump.is_return) {
    if (jump.sp != frame.sp) return false;
    ReturnElsewhere(jump);
  } else if (ReturnAddressAfter(jump) == frame.address) {
    frame.sp = jump.sp + pushed_size_;
    unchanged_ = std::min(unchanged_, stack_.depth() - 1);
  } else if (pushed_size_ == 0 || !probe_.IsInRegister(frame.address)) {
    if (jump.sp != frame.sp) return false;
    if (ReturnAgain(jump)) return true;
    Drop(stack_.depth(), jump);
  }
  return true;
}

// A return to an outer frame shows that the calls inside it were none, or had ended unseen. But a
// throw may land right after its call too, so it takes more: that the instruction is an ordinary
// return, or belongs to the function that made the next call.
//
// Or a function has undone its own call, and goes on in its caller's name. A far jump with the same
// SP and LR is how GCC 14's _Unwind_Resume lands on aarch64.
bool ShadowStack::ReturnPastFrames(const Transfer& jump) {
  const auto& frames = stack_.frames;
  for (size_t depth = stack_.depth(); depth > 1 && frames[depth].sp <= jump.sp + pushed_size_;) {
    const Frame& skipped = frames[depth--];
    const Frame& frame = frames[depth];
    if (frame.address == jump.to && frame.sp == jump.sp) {
      if (jump.site.has_returned || IsNear(skipped.address, jump.from)) Refute(skipped.entered);
      Drop(depth, jump);
      return true;
    }
    if (depth + 1 == stack_.depth() && IsNear(jump.from, jump.to) &&
        frame.sp == jump.sp + pushed_size_ && frame.address == ReturnAddressAfter(jump)) {
      Drop(depth + 1, jump);
      return true;
    }
  }
  return false;
}

// longjmp and setcontext make a call return a second time. That ends the calls inside its function.
bool ShadowStack::UnwindToCallerOf(const ControlSite* call, const Transfer& jump,
                                   CallStack& stack) {
  return call != nullptr &&
         stack.UnwindToFunctionCalledAt(jump.sp + call->frame_size.load(std::memory_order_relaxed));
}

// An exception lands in a live function, with SP as it was at that function's last call.
bool ShadowStack::Land(const Transfer& jump) {
  const uint64_t sp = jump.sp;
  const auto& frames = stack_.frames;
  for (size_t depth = stack_.depth(); depth > 0; --depth) {
    if (sp - frames[depth].AsTrue().sp < kArgumentsSize && sp < frames[depth - 1].sp) {
      Drop(depth, jump);
      return true;
    }
  }
  return false;
}

void ShadowStack::EnterHandler(const Interruption& interrupted, uint64_t trampoline, uint64_t sp) {
  const AddressRange memory = top().memory.Contains(sp) ? top().memory : process_.mapping_of(sp);
  // This frame is innermost only while the trampoline runs, which pops two words at most.
  const uint64_t ceiling = sp + 2 * pushed_size_;
  const bool was_sure =
      interrupted.sp >= top().floor && interrupted.sp <= top().sp && !top().memory.empty();
  // An empty mapping makes every sample in the handler unsure.
  const AddressRange trusted = was_sure ? memory : AddressRange{};
  std::erase_if(signals_, [&](const Signal& one) { return !IsHandling(one); });
  Push({.address = interrupted.pc,
        .sp = ceiling,
        .floor = memory.start,
        .memory = trusted,
        .interrupted_sp = interrupted.sp,
        .kind = TrueFrameKind::kStopped});
  signals_.push_back({interrupted, stack_.depth()});
  Push({.address = trampoline,
        .sp = sp + pushed_size_,
        .floor = memory.start,
        .memory = trusted,
        .kind = TrueFrameKind::kTrampoline});
}

std::optional<TrueFrame> ShadowStack::Sigreturn() {
  if (top().interrupted_sp == 0) {
    stack_.sure = false;
    return std::nullopt;
  }
  const TrueFrame interrupted = top().AsTrue();
  stack_.frames.pop_back();
  return interrupted;
}

// A runtime preempts a thread, or turns its fault into an exception, by making it look as if the
// interrupted instruction had called a function. It may go back a few, to run them again.
void ShadowStack::Redirect(const TrueFrame& interrupted, uint64_t pc, uint64_t sp, uint64_t lr) {
  constexpr uint64_t kRestartDistance = 32;
  ControlSite nowhere;
  const Transfer jump = {nowhere, interrupted.address, pc, sp, lr};
  const uint64_t return_address = ReturnAddressAfter(jump);
  if (interrupted.sp - sp - 1 >= kArgumentsSize ||
      interrupted.address - return_address > kRestartDistance) {
    return Jump(jump);
  }
  const AddressRange memory = top().memory;
  Push({.address = return_address,
        .sp = interrupted.sp,
        .floor = memory.start,
        .memory = memory,
        .kind = TrueFrameKind::kStopped});
}

void ShadowStack::StartOver(uint64_t sp) {
  first_sp_ = sp;
  stack_ = NewStack(sp);
  past_switch_.reset();
}

void ShadowStack::ExpectSwitch(uint64_t sp) { stack_.frames.back().floor = sp - kArgumentsSize; }

bool ShadowStack::IsHandling(const Signal& signal) const {
  return signal.depth <= stack_.depth() &&
         stack_.frames[signal.depth].interrupted_sp == signal.saved.sp;
}

// A handler that has changed the saved PC or SP will not return to what it interrupted.
bool ShadowStack::IsRedirected() const {
  return std::ranges::any_of(signals_, [&](const Signal& signal) {
    const Interruption& saved = signal.saved;
    return IsHandling(signal) && (probe_.CodeAddressAt(saved.pc_slot) != saved.pc ||
                                  probe_.CodeAddressAt(saved.sp_slot) != saved.sp);
  });
}

std::vector<TrueFrame> ShadowStack::FramesPastSwitch() {
  std::vector<TrueFrame> frames;
  const auto add_planted = [&](const CallStack& stack) {
    if (stack.planted != 0) frames.push_back({.address = stack.planted, .follows_switch = true});
  };
  add_planted(stack_);
  process_.parked.TakeFrom(stack_.outer, [&](const CallStack& outer) {
    for (size_t depth = outer.depth(); depth > 0 && frames.size() < kMaxDepth; --depth) {
      frames.push_back(outer.frames[depth].AsTrue());
      frames.back().follows_switch = depth == outer.depth();
    }
    add_planted(outer);
    return false;
  });
  return frames;
}

TrueStack& ShadowStack::Snapshot(uint64_t pc, uint64_t sp) {
  const size_t depth = stack_.depth();
  const bool is_whole = depth <= kMaxDepth;
  snapshot_.sure = stack_.sure && is_whole && sp >= top().floor && sp <= top().sp &&
                   top().memory.Contains(sp - 1) && !IsRedirected();
  const size_t kept = is_whole && past_switch_ ? std::min(unchanged_, depth) : 0;
  snapshot_.unchanged = past_switch_.value_or(0) + kept;
  if (!past_switch_) {
    snapshot_.frames.ReplaceInner(0, FramesPastSwitch());
    past_switch_ = snapshot_.frames.all().size();
  }
  added_.assign({{pc, TrueFrameKind::kStopped, sp}});
  for (size_t live = depth; live > (is_whole ? kept : depth - kKeptOfTooDeep); --live)
    added_.push_back(stack_.frames[live].AsTrue());
  snapshot_.frames.ReplaceInner(*past_switch_ + kept, added_);
  unchanged_ = is_whole ? depth : 0;
  return snapshot_;
}

void ShadowStack::NoteSample(uint64_t number) {
  if (!snapshot_.sure) return;
  if (stack_.samples.empty() || next_sample() != number) stack_.samples.push_back({number, number});
  ++stack_.samples.back().end;
}

}  // namespace truestack
