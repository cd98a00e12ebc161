// Runs decoded instructions on registers and stack slots whose values are known only in terms of
// what the registers held where an analysis started.
#pragma once

#include <array>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "unwind/arch/decoder.h"

namespace truestack {

// `base + offset`, or the word that was at that address.
struct Value {
  // The bases that are no register.
  static constexpr uint8_t kAlignedSp = kMaxRegisters;
  static constexpr uint8_t kZero = kMaxRegisters + 1;
  static constexpr uint8_t kUnknown = kMaxRegisters + 2;

  static Value Initial(int reg) { return {.base = static_cast<uint8_t>(reg)}; }

  uint8_t base = kUnknown;
  bool loaded = false;
  int32_t offset = 0;

  bool known() const { return base != kUnknown; }
  bool IsOffsetFrom(int reg) const { return base == reg && !loaded; }
  Value Plus(int64_t amount) const;
  bool operator==(const Value&) const = default;
};

class AbstractState {
 public:
  explicit AbstractState(const Architecture& arch) : AbstractState(arch, arch.red_zone) {}
  // It forgets a slot once that is more than `red_zone` below SP.
  AbstractState(const Architecture& arch, int32_t red_zone);

  Value operator[](int reg) const { return registers_[reg]; }
  Value Load(Value address) const;
  // The address of a slot that holds `value`, relative to `base`.
  std::optional<int32_t> FindSlot(Value value, uint8_t base) const;

  bool HasFrame() const { return registers_[arch_->sp] != Value::Initial(arch_->sp); }
  // The word that SP pointed at when a frame was last opened. It moves with SP, wherever that goes.
  Value back_chain() const { return back_chain_; }
  // Where a function that was entered now would return to.
  Value ReturnAddressOfCallee() const;

  void Assign(int reg, Value value) { registers_[reg] = value; }
  void Store(Value address, Value value);
  // They then hold what they did at the start.
  void ForgetSlots(absl::FunctionRef<bool(Value address, Value value)> is_chosen);
  void Execute(const DecodedInstruction& instruction);
  // What is left when a call returns.
  void ReturnFromCall(uint64_t kept, int32_t popped = 0);
  // Keeps what both agree on. Returns whether anything was lost.
  bool Join(const AbstractState& other);

 private:
  struct Slot {
    Value address;
    Value value;
    bool operator==(const Slot&) const = default;
  };

  void Apply(const Operation& operation);
  void Set(int reg, Value value);

  const Architecture* arch_;
  std::array<Value, kMaxRegisters> registers_;
  Value back_chain_;
  int32_t red_zone_;
  // A store through an unknown pointer is taken to miss these: it would be a bug in the program.
  absl::InlinedVector<Slot, 12> slots_;
};

// The return address and the caller's SP, in terms of the registers at a function's entry.
Value ReturnAddressAtEntry(const Architecture& arch);
Value CfaAtEntry(const Architecture& arch);

enum class Edge : uint8_t {
  kNext,
  kJump,
  kCall,      // To the return address, in the state before the callee runs.
  kIndirect,  // The position means nothing.
  kReturn,    // Likewise; the state holds the PC.
};

// Where control can go from one instruction, and in what state.
void ForEachSuccessor(const DecodedInstruction& instruction, Position position,
                      const AbstractState& before,
                      absl::FunctionRef<void(Edge, Position, const AbstractState&)> visit);

}  // namespace truestack
