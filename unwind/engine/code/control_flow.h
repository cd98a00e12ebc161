// Where control can go from one instruction, and in what state.
#pragma once

#include "absl/functional/function_ref.h"
#include "unwind/engine/code/abstract_state.h"

namespace truestack {

struct Position {
  CodeAddress at;
  // On 32-bit Arm: what is left of an IT block, and a condition that the path so far shows to hold.
  uint8_t if_then = 0;
  uint8_t holds = kAlways;

  auto operator<=>(const Position&) const = default;
};

// ITAdvance() in the Arm Architecture Reference Manual.
inline uint8_t AdvanceIfThen(uint8_t state) {
  return (state & 7) == 0 ? 0 : (state & 0xe0) | (state << 1 & 0x1f);
}

inline uint8_t ConditionOf(const DecodedInstruction& instruction, Position position) {
  return position.if_then != 0 ? position.if_then >> 4 : instruction.condition;
}

enum class Edge : uint8_t {
  kNext,
  kJump,
  kCall,      // To the return address, in the state before the callee runs.
  kIndirect,  // The position means nothing.
  kReturn,    // Likewise; the state holds the PC.
};

void ForEachSuccessor(const DecodedInstruction& instruction, Position position,
                      const AbstractState& before,
                      absl::FunctionRef<void(Edge, Position, const AbstractState&)> visit);

// The return address and the caller's SP, in terms of the registers at a function's entry.
Value ReturnAddressAtEntry(const Architecture& arch);
Value CfaAtEntry(const Architecture& arch);

// No function saves LR, or returns through it, once a call has overwritten it. So a path from an
// entry that does has run on past a call that never returns.
bool UsesLostLinkRegister(const Architecture& arch, const DecodedInstruction& instruction,
                          const AbstractState& state);

}  // namespace truestack
