// Tells a thread's shadow stack what happened between one instruction and the next.
#pragma once

#include "generators/recorder/tracing/block.h"

namespace truestack {

class CallTracker final : private ThreadProbe {
 public:
  CallTracker(TracedProcess& process, const Machine& machine);

  ShadowStack& stack() { return stack_; }
  Instruction* previous() const { return previous_; }
  uint64_t ReadSp() const { return Read(sp_); }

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
    if (lr_.gdb == kNoRegister) return true;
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

  // Once its first instruction has been passed or reached.
  void PassRestOf(Block& block) {
    block_ = &block;
    block.unfinished = 1;
    previous_ = &block.last();
    const bool calls =
        previous_->effect.load(std::memory_order_relaxed) == Instruction::Effect::kCall;
    expected_ = calls ? kLookAtNext : previous_->next;
  }
  // The instructions at the end of the last block that have proved not to have run. Each is told
  // once.
  std::span<Instruction* const> TakeUnrun() { return std::exchange(unrun_, {}); }

  // Has the next instruction reached, and not passed.
  void LookAtNext() { expected_ = kLookAtNext; }

  void OnSigreturn();
  void OnNewStack();
  void OnSigprocmask() { stack_.ExpectSwitch(ReadSp()); }

 private:
  static constexpr uint64_t kLookAtNext = UINT64_MAX;

  // One that is read at every branch.
  struct HotRegister {
    int gdb = kNoRegister;
    const uint8_t* home = nullptr;
  };

  HotRegister Locate(int dwarf) const;
  uint64_t Read(const HotRegister& reg) const {
    if (reg.home == nullptr) return machine_.ReadRegister(reg.gdb);
    return ByteReader({reg.home, sizeof(uint64_t)}, std::endian::native).Word(word_size_);
  }

  static bool IsPlain(const Instruction& instruction) {
    return instruction.effect.load(std::memory_order_relaxed) == Instruction::Effect::kNoCall &&
           !instruction.starts_handler.load(std::memory_order_relaxed);
  }

  bool IsInMemory(uint64_t code_address, AddressRange memory) const override;
  bool IsInRegister(uint64_t code_address) const override;
  uint64_t CodeAddressAt(uint64_t place) const override;

  uint64_t ReadLr() const { return Read(lr_) & arch_.code_address_mask; }
  ControlState ReadState(const Instruction& instruction) const;
  void Arrive(const ControlState& state, bool may_be_signal);
  [[gnu::noinline]] void NoteCutBlock(uint64_t pc);
  [[gnu::noinline]] bool EnterHandler(const ControlState& entry);
  bool WasCall(const ControlState& after);
  [[gnu::noinline]] void Learn(const ControlState& before, const ControlState& after);
  bool ShowsCall(const ControlState& before, const ControlState& after) const;
  uint64_t ReturnAddress(const ControlState& entry) const;

  TracedProcess& process_;
  const Machine& machine_;
  const Architecture& arch_;
  const int word_size_;
  const HotRegister sp_;
  const HotRegister lr_;
  ShadowStack stack_;

  Instruction* previous_ = nullptr;  // Null at the thread's start and after sigreturn.
  uint64_t expected_ = kLookAtNext;  // Arriving here means that nothing happened.
  Block* block_ = nullptr;           // The last that ran.
  std::span<Instruction* const> unrun_;
  std::optional<ControlState> before_;
  std::optional<TrueFrame> resumed_;  // Where the last handler had interrupted the thread.
};

}  // namespace truestack
