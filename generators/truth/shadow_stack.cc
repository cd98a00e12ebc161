#include "generators/truth/shadow_stack.h"

#include <algorithm>

namespace truestack {
namespace {

using Frame = CallStack::Frame;

// More than the arguments that a call pushes, and less than any usable stack.
constexpr uint64_t kArgumentsSize = 1024;
// More than the code of any routine that switches stacks.
constexpr uint64_t kSwitchRoutineSize = 512;
// Bounds the size of one sample's truth.
constexpr size_t kMaxDepth = 250'000;
// Of a deeper stack, which is not graded, only the innermost calls are kept.
constexpr size_t kKeptOfTooDeep = 64;

// Drops the calls inside the function that was called at `sp`. Returns false if none was.
bool UnwindToFunctionCalledAt(uint64_t sp, CallStack& stack) {
  const auto found =
      std::find_if(stack.frames.rbegin(), stack.frames.rend(), [&](const Frame& frame) {
        return frame.sp == sp && frame.frame.kind != TrueFrameKind::kStopped;
      });
  if (found == stack.frames.rend()) return false;
  stack.frames.erase(found.base(), stack.frames.end());
  return true;
}

}  // namespace

ShadowStack::ShadowStack(ShadowProcess& process, uint64_t pushed_size, uint64_t sp)
    : process_(process), pushed_size_(pushed_size), stack_(NewStack(sp, /*sure=*/true)) {}

CallStack ShadowStack::NewStack(uint64_t sp, bool sure) const {
  // A new thread's SP may be the end of its mapping.
  const AddressRange memory = process_.mapping_of(sp - 1);
  const Frame entry = {{0, TrueFrameKind::kReturn}, sp + kArgumentsSize, memory.start, memory};
  return {{entry}, sure};
}

void ShadowStack::Push(const Frame& frame) {
  unchanged_ = std::min(unchanged_, stack_.frames.size() - 1);
  stack_.frames.push_back(frame);
}

void ShadowStack::Call(CallSite& site, uint64_t return_address, uint64_t sp) {
  sp += pushed_size_;
  site.frame_size.store(top().sp - sp, std::memory_order_relaxed);
  const AddressRange memory = top().memory;
  const uint64_t floor = memory.Contains(sp - 1) ? memory.start : 0;
  Push({{return_address, TrueFrameKind::kReturn}, sp, floor, memory});
}

void ShadowStack::Jump(uint64_t from, uint64_t to, uint64_t sp) {
  const Frame& frame = top();
  if (to == frame.frame.address && sp - frame.sp < kArgumentsSize && stack_.frames.size() > 1) {
    return stack_.frames.pop_back();
  }
  const bool far = std::max(from, to) - std::min(from, to) > kSwitchRoutineSize;
  if (!HoldsSp(sp)) return JumpOutOfFrame(far, to, sp);
  // Coroutines that share a mapping give no sign of a switch but where it ends.
  if (far && process_.has_parked) Resume(to, sp);
}

void ShadowStack::JumpOutOfFrame(bool far, uint64_t to, uint64_t sp) {
  if (Resume(to, sp)) return;
  // A retpoline returns to an address of its own choice.
  if (sp == top().sp && stack_.frames.size() > 1) return stack_.frames.pop_back();
  if (ReturnAgain(to, sp)) return;
  // The routine has loaded SP and is still running. Snapshot() reports the doubt.
  if (!far) return;

  if (Land(sp)) return;
  // No call is live on a stack that is entered for the first time. But code that follows a call
  // belongs to a function that was running before, on a stack that has since been moved.
  SwitchTo(NewStack(sp, /*sure=*/process_.call_before(to) == nullptr));
}

// The call that left a stack returns when it is resumed. aarch64's swapcontext resumes a few
// instructions past its call of setcontext.
bool ShadowStack::Resume(uint64_t to, uint64_t sp) {
  constexpr uint64_t kResumeDistance = 32;
  std::unique_lock lock(process_.mutex);
  const auto parked = process_.parked.find(sp);
  if (parked == process_.parked.end() ||
      to - parked->second.frames.back().frame.address > kResumeDistance)
    return false;
  CallStack next = std::move(process_.parked.extract(parked).mapped());
  lock.unlock();
  next.frames.pop_back();
  SwitchTo(std::move(next));
  return true;
}

// longjmp and setcontext make a call return a second time.
bool ShadowStack::ReturnAgain(uint64_t return_address, uint64_t sp) {
  const CallSite* site = process_.call_before(return_address);
  if (site == nullptr) return false;
  const uint64_t called_at = sp + site->frame_size.load(std::memory_order_relaxed);
  if (UnwindToFunctionCalledAt(called_at, stack_)) return true;

  std::unique_lock lock(process_.mutex);
  for (auto parked = process_.parked.begin(); parked != process_.parked.end(); ++parked) {
    if (!UnwindToFunctionCalledAt(called_at, parked->second)) continue;
    CallStack next = std::move(process_.parked.extract(parked).mapped());
    lock.unlock();
    SwitchTo(std::move(next));
    return true;
  }
  return false;
}

// An exception lands in a live function, with SP as it was at that function's last call.
bool ShadowStack::Land(uint64_t sp) {
  auto& frames = stack_.frames;
  for (size_t depth = frames.size() - 1; depth > 0; --depth) {
    const uint64_t call_sp =
        frames[depth].interrupted_sp ? frames[depth].interrupted_sp : frames[depth].sp;
    if (sp - call_sp < kArgumentsSize && sp < frames[depth - 1].sp) {
      frames.resize(depth);
      return true;
    }
  }
  return false;
}

void ShadowStack::SwitchTo(CallStack next) {
  if (stack_.frames.size() > 1) {
    Frame& last = stack_.frames.back();
    last.floor = last.memory.start;
    const uint64_t key = last.sp;
    const std::lock_guard lock(process_.mutex);
    process_.parked[key] = std::move(stack_);
    process_.has_parked = true;
  }
  stack_ = std::move(next);
  unchanged_ = 0;
}

void ShadowStack::EnterHandler(uint64_t interrupted_pc, uint64_t interrupted_sp,
                               uint64_t trampoline, uint64_t sp) {
  const AddressRange memory = top().memory.Contains(sp) ? top().memory : process_.mapping_of(sp);
  // This frame is innermost only while the trampoline runs, which pops two words at most.
  const uint64_t ceiling = sp + 2 * pushed_size_;
  const bool was_sure = interrupted_sp >= top().floor && interrupted_sp <= top().sp;
  // An empty mapping makes every sample in the handler unsure.
  const AddressRange trusted = was_sure ? memory : AddressRange{};
  Push({{interrupted_pc, TrueFrameKind::kStopped}, ceiling, memory.start, trusted, interrupted_sp});
  Push({{trampoline, TrueFrameKind::kTrampoline}, sp + pushed_size_, memory.start, trusted});
}

uint64_t ShadowStack::Sigreturn() {
  const TrueFrame interrupted = top().frame;
  if (interrupted.kind != TrueFrameKind::kStopped) {
    stack_.sure = false;
    return 0;
  }
  stack_.frames.pop_back();
  return interrupted.address;
}

void ShadowStack::StartOver(uint64_t sp) {
  stack_ = NewStack(sp, /*sure=*/true);
  unchanged_ = 0;
}

void ShadowStack::ExpectSwitch(uint64_t sp) { stack_.frames.back().floor = sp - kArgumentsSize; }

TrueStack& ShadowStack::Snapshot(uint64_t pc, uint64_t sp) {
  const size_t depth = stack_.frames.size() - 1;
  const bool is_whole = depth <= kMaxDepth;
  snapshot_.sure = stack_.sure && is_whole && sp >= top().floor && sp <= top().sp &&
                   top().memory.Contains(sp - 1);
  const size_t kept = snapshot_.unchanged = is_whole ? std::min(unchanged_, depth) : 0;
  const std::span<TrueFrame> added =
      snapshot_.frames.ReplaceInner(kept, 1 + (is_whole ? depth - kept : kKeptOfTooDeep));
  added[0] = {pc, TrueFrameKind::kStopped, sp};
  for (size_t i = 1; i < added.size(); ++i) {
    const Frame& live = stack_.frames[depth + 1 - i];
    added[i] = live.frame;
    added[i].sp = live.interrupted_sp != 0 ? live.interrupted_sp : live.sp;
  }
  unchanged_ = is_whole ? depth : 0;
  return snapshot_;
}

}  // namespace truestack
