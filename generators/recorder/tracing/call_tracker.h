// Tells a thread's shadow stack what happened between one instruction and the next.
#pragma once

#include "generators/recorder/tracing/traced_process.h"

namespace truestack {

class CallTracker final : private ThreadProbe {
 public:
  CallTracker(TracedProcess& process, const Machine& machine);

  ShadowStack& stack() { return stack_; }
  Instruction* previous() const { return previous_; }
  uint64_t ReadSp() const { return machine_.ReadRegister(sp_register_); }

  // If either holds, Reach() would have nothing to learn, and Pass() may stand in for it.
  bool FallsThroughTo(const Instruction& instruction) const {
    return instruction.address == expected_ && IsPlain(instruction);
  }
  bool BranchesInFrameTo(const Instruction& instruction) const {
    if (expected_ == kLookAtNext || !IsPlain(instruction)) return false;
    const uint64_t sp = ReadSp();
    if (!stack_.StaysInFrame(previous_->address, instruction.address, sp) ||
        previous_->returns.load(std::memory_order_relaxed) ||
        previous_->site.switches.load(std::memory_order_relaxed)) {
      return false;
    }
    if (lr_register_ == kNoRegister) return true;
    const uint64_t lr = ReadLr();
    return lr != previous_->next && !stack_.HasReplacedLr(sp, lr);
  }
  void Pass(Instruction& instruction) {
    previous_ = &instruction;
    expected_ = instruction.next;
  }

  // Call before each instruction runs.
  void Reach(Instruction& instruction) {
    if (instruction.address != expected_ ||
        instruction.starts_handler.load(std::memory_order_relaxed)) {
      Arrive(ReadState(instruction), instruction.starts_handler);
    }
    previous_ = &instruction;
    const Instruction::Effect effect = instruction.effect.load(std::memory_order_relaxed);
    expected_ = effect == Instruction::Effect::kNoCall ? instruction.next : kLookAtNext;
    before_.reset();
    if (effect == Instruction::Effect::kUnknown) before_ = ReadState(instruction);
  }

  // Has the next instruction reached, and not passed.
  void LookAtNext() { expected_ = kLookAtNext; }

  void OnSigreturn();
  void OnNewStack();
  void OnSigprocmask() { stack_.ExpectSwitch(ReadSp()); }

 private:
  static constexpr uint64_t kLookAtNext = UINT64_MAX;

  static bool IsPlain(const Instruction& instruction) {
    return instruction.effect.load(std::memory_order_relaxed) == Instruction::Effect::kNoCall &&
           !instruction.starts_handler.load(std::memory_order_relaxed);
  }

  bool IsInMemory(uint64_t code_address, AddressRange memory) const override;
  bool IsInRegister(uint64_t code_address) const override;
  uint64_t CodeAddressAt(uint64_t place) const override;

  uint64_t ReadLr() const { return machine_.ReadRegister(lr_register_) & arch_.code_address_mask; }
  ControlState ReadState(const Instruction& instruction) const;
  void Arrive(const ControlState& state, bool may_be_signal);
  bool EnterHandler(const ControlState& entry);
  bool WasCall(const ControlState& after);
  void Learn(const ControlState& before, const ControlState& after);
  bool ShowsCall(const ControlState& before, const ControlState& after) const;
  uint64_t ReturnAddress(const ControlState& entry) const;

  TracedProcess& process_;
  const Machine& machine_;
  const Architecture& arch_;
  const int sp_register_;
  const int lr_register_;
  ShadowStack stack_;

  Instruction* previous_ = nullptr;  // Null at the thread's start and after sigreturn.
  uint64_t expected_ = kLookAtNext;  // Arriving here means that nothing happened.
  std::optional<ControlState> before_;
  std::optional<TrueFrame> resumed_;  // Where the last handler had interrupted the thread.
};

}  // namespace truestack
