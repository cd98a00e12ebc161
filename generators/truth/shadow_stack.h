// One thread's live calls, kept from the calls, jumps and signals that it executes.
// docs/contributing/truth.md explains the rules.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "generators/truth/true_stack.h"

namespace truestack {

struct AddressRange {
  uint64_t start = 0;
  uint64_t end = 0;

  bool Contains(uint64_t address) const { return address >= start && address < end; }
  bool empty() const { return start >= end; }
  AddressRange Hull(AddressRange other) const {
    return {std::min(start, other.start), std::max(end, other.end)};
  }

  auto operator<=>(const AddressRange&) const = default;
};

// What a call instruction showed when it last ran.
struct CallSite {
  // From SP at the call up to SP at the call of the function that holds it. When longjmp comes back
  // here, this tells which live function it came back to.
  std::atomic<uint64_t> frame_size = 0;
};

// The calls on one stack. A coroutine has its own.
struct CallStack {
  struct Frame {
    TrueFrame frame;
    uint64_t sp;                  // When control comes back to the frame's address.
    uint64_t floor;               // The callee is on this stack while SP is between here and `sp`.
    AddressRange memory;          // The mapping that the callee's stack is in.
    uint64_t interrupted_sp = 0;  // For the PC that a signal interrupted.
    bool has_notes = false;
  };

  std::vector<Frame> frames;  // Outermost first. frames[0] stands for the entry and has no address.
  bool sure = true;
  // What an inspector keeps for the frames that say so. It goes wherever the stack does.
  std::shared_ptr<void> notes = nullptr;
};

// What the threads of a process share.
struct ShadowProcess {
  std::function<AddressRange(uint64_t address)> mapping_of;
  // Null unless a call that returns to `address` has run.
  std::function<const CallSite*(uint64_t address)> call_before;

  std::mutex mutex;
  // Stacks that a thread left in mid-call, by the SP that would resume them.
  std::map<uint64_t, CallStack> parked;
  std::atomic<bool> has_parked = false;
};

class ShadowStack {
 public:
  // `pushed_size` is what a call takes off SP: a word on x86, and nothing with a link register.
  ShadowStack(ShadowProcess& process, uint64_t pushed_size, uint64_t sp);

  // Each event gives the registers as they are after it.
  void Call(CallSite& site, uint64_t return_address, uint64_t sp);
  // Any other move of control: a branch, a tail call, a return, longjmp, a throw, a context switch.
  void Jump(uint64_t from, uint64_t to, uint64_t sp);
  void EnterHandler(uint64_t interrupted_pc, uint64_t interrupted_sp, uint64_t trampoline,
                    uint64_t sp);
  // Returns the PC that the signal interrupted.
  uint64_t Sigreturn();
  // The C library's context switches set the signal mask just before they load another SP.
  void ExpectSwitch(uint64_t sp);

  // The thread is now a new process, on a stack where no call is live.
  void StartOver(uint64_t sp);

  CallStack& calls() { return stack_; }
  // Above every frame.
  uint64_t base() const { return stack_.frames.front().sp; }
  uint64_t innermost_return_address() const { return top().frame.address; }
  // Whether a function entered with this return address and SP took over the innermost call.
  bool IsTailCall(uint64_t return_address, uint64_t sp) const {
    return return_address == top().frame.address && sp + pushed_size_ == top().sp;
  }

  // Whether Jump() would change nothing.
  bool StaysInFrame(uint64_t to, uint64_t sp) const {
    return to != top().frame.address && HoldsSp(sp) &&
           !process_.has_parked.load(std::memory_order_relaxed);
  }

  // In a time that goes by how much has changed since the last one. It lasts until the next.
  TrueStack& Snapshot(uint64_t pc, uint64_t sp);

 private:
  const CallStack::Frame& top() const { return stack_.frames.back(); }
  bool HoldsSp(uint64_t sp) const { return sp >= top().floor && sp + pushed_size_ <= top().sp; }
  void Push(const CallStack::Frame& frame);
  CallStack NewStack(uint64_t sp, bool sure) const;
  void JumpOutOfFrame(bool far, uint64_t to, uint64_t sp);
  bool Resume(uint64_t to, uint64_t sp);
  bool ReturnAgain(uint64_t return_address, uint64_t sp);
  bool Land(uint64_t sp);
  void SwitchTo(CallStack next);

  ShadowProcess& process_;
  const uint64_t pushed_size_;
  CallStack stack_;
  TrueStack snapshot_;
  size_t unchanged_ = 0;  // The outer calls that no push has replaced since the snapshot.
};

}  // namespace truestack
