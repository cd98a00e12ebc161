// One thread's live calls, kept from the calls, jumps and signals that it executes.
// docs/truth.md says what a frame is, and docs/contributing/truth.md explains the rules.
//
// shadow_stack.cc has what happens on one stack, and stack_switches.cc the moves between stacks.
#pragma once

#include <atomic>
#include <functional>

#include "generators/truth/parked_stacks.h"

namespace truestack {

// What an instruction that moves control has shown so far.
struct ControlSite {
  // For a call: from SP there up to SP at the call of the function that holds it. When longjmp
  // comes back here, this tells which live function it came back to.
  std::atomic<uint64_t> frame_size = 0;
  // It has arrived on another stack. Stacks that share a mapping may give no other sign.
  std::atomic<bool> switches = false;
  // It has ended a call in the ordinary way, which one that ends a throw or a longjmp never does.
  std::atomic<bool> has_returned = false;
};

// A move of control that is no call. The registers are as they are after it.
struct Transfer {
  ControlSite& site;
  uint64_t from;
  uint64_t to;
  uint64_t sp;
  uint64_t lr = 0;
  bool is_return = false;  // The instruction is one that functions return by.
};

// Where a signal found a thread, and where the kernel has saved that.
struct Interruption {
  uint64_t pc = 0;
  uint64_t sp = 0;
  uint64_t pc_slot = 0;
  uint64_t sp_slot = 0;
};

// What the threads of a process share.
struct ShadowProcess {
  std::function<AddressRange(uint64_t address)> mapping_of;
  std::function<bool(uint64_t address)> is_code;
  // Null unless a call that returns to `address` has run.
  std::function<const ControlSite*(uint64_t address)> call_before;
  // Hears of the samples whose stacks have proved false.
  std::function<void(std::span<const SampleRange>)> refute;

  ParkedStacks parked;
};

class ShadowStack {
 public:
  using Frame = CallStack::Frame;

  // `pushed_size` is what a call takes off SP: a word on x86, and nothing with a link register.
  ShadowStack(ShadowProcess& process, const ThreadProbe& probe, uint64_t pushed_size, uint64_t sp);

  // Each event gives the registers as they are after it.
  void Call(ControlSite& site, uint64_t return_address, uint64_t sp, bool has_own_link = false);
  // A branch, a tail call, a return, longjmp, a throw, a context switch.
  void Jump(const Transfer& jump);
  void EnterHandler(const Interruption& interrupted, uint64_t trampoline, uint64_t sp);
  // Returns where the signal interrupted the thread.
  std::optional<TrueFrame> Sigreturn();
  // The handler has changed its context, so the thread resumes elsewhere than that.
  void Redirect(const TrueFrame& interrupted, uint64_t pc, uint64_t sp, uint64_t lr);
  // The C library's context switches set the signal mask just before they load another SP.
  void ExpectSwitch(uint64_t sp);

  // The thread is now a new process, on a stack where no call is live.
  void StartOver(uint64_t sp);

  CallStack& calls() { return stack_; }
  // Above every frame of this stack.
  uint64_t base() const { return stack_.frames.front().sp; }
  uint64_t innermost_return_address() const { return top().address; }
  // Whether a function entered with this return address and SP took over the innermost call.
  bool IsTailCall(uint64_t return_address, uint64_t sp) const {
    return return_address == top().address && sp + pushed_size_ == top().sp;
  }

  // Whether a function that has no frame has put something else in LR.
  bool HasReplacedLr(uint64_t sp, uint64_t lr) const {
    return sp == top().sp && lr != top().address;
  }
  // If not: whether Jump() would change nothing, for one that is no return and has never switched
  // stacks.
  bool StaysInFrame(uint64_t from, uint64_t to, uint64_t sp) const {
    return to != top().address && HoldsSp(sp) && !dropped_ &&
           (!process_.parked.has_any() || IsNear(from, to));
  }

  // In a time that goes by how much has changed since the last one. It lasts until the next.
  TrueStack& Snapshot(uint64_t pc, uint64_t sp);
  // The last snapshot has become the sample of that number. The numbers rise.
  void NoteSample(uint64_t number);

 private:
  struct Signal {
    Interruption saved;
    size_t depth;  // Of the frame that it interrupted.
  };

  // Closer than the ends of any routine that switches stacks.
  static bool IsNear(uint64_t from, uint64_t to) { return to - from + 512 <= 1024; }

  const Frame& top() const { return stack_.frames.back(); }
  bool HoldsSp(uint64_t sp) const { return sp >= top().floor && sp + pushed_size_ <= top().sp; }
  uint64_t next_sample() const { return stack_.samples.empty() ? 0 : stack_.samples.back().end; }
  // Where a function that the jump has entered would return to.
  uint64_t ReturnAddressAfter(const Transfer& jump) const {
    return pushed_size_ == 0 ? jump.lr : probe_.CodeAddressAt(jump.sp);
  }
  // Whether the frame's return address is in memory, between `callee_sp` and its own.
  bool IsInPlace(const Frame& frame, uint64_t callee_sp, uint64_t shift = 0) const;

  [[gnu::always_inline]] inline Frame& Push();
  void Push(Frame frame);
  void Return(uint64_t sp);
  void Drop(size_t depth, const Transfer& jump);
  void Refute(uint64_t first_sample);
  void JumpWithinFrame(const Transfer& jump, bool is_far);
  void ReturnWithinFrame(const Transfer& jump);
  void ReturnElsewhere(const Transfer& jump);
  bool JumpToCaller(const Transfer& jump);
  bool ReturnPastFrames(const Transfer& jump);
  static bool UnwindToCallerOf(const ControlSite* call, const Transfer& jump, CallStack& stack);
  bool ReturnAgain(const Transfer& jump) {
    return UnwindToCallerOf(process_.call_before(jump.to), jump, stack_);
  }
  bool Land(const Transfer& jump);
  bool IsHandling(const Signal& signal) const;
  bool IsRedirected() const;
  std::vector<TrueFrame> FramesPastSwitch();

  AddressRange MemoryAround(uint64_t sp) const;
  CallStack NewStack(uint64_t sp) const;
  bool HasSmallFrame(uint64_t sp) const;
  bool SpansTopOfCalledStack(uint64_t sp) const;
  void CallOutOfFrame(ControlSite& site, uint64_t sp);
  bool Resume(const Transfer& jump);
  bool ResumeCopy(const Transfer& jump);
  bool UnwindParkedStack(const Transfer& jump);
  void StartStack(const Transfer& jump);
  bool Fits(const CallStack& stack, uint64_t shift, size_t most_frames) const;
  // Returns the ticket that leads to the calls that were left.
  std::optional<Ticket> SwitchTo(CallStack next, ControlSite& site);

  ShadowProcess& process_;
  const ThreadProbe& probe_;
  const uint64_t pushed_size_;
  uint64_t first_sp_;  // The top of the thread's own stack, which no other can reach across.
  uint64_t top_of_called_stack_ = 0;  // SP at the last call that started a stack.
  CallStack stack_;
  // The outermost frame that Drop() has ended, until the next call or return.
  std::optional<Frame> dropped_;

  // Those whose handlers may still run.
  std::vector<Signal> signals_;

  TrueStack snapshot_;
  std::vector<TrueFrame> added_;
  size_t unchanged_ = 0;  // The outer calls that no push has replaced since the snapshot.
  // The snapshot's frames that lie past a switch. Nothing if the thread has switched since.
  std::optional<size_t> past_switch_;
};

}  // namespace truestack
