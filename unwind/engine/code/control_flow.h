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

enum class Edge : uint8_t {
  kNext,
  kJump,
  kAfterCall,  // Never taken if the callee does not return, in which case anything may lie there.
  kIndirect,   // The position means nothing.
  kReturn,     // Likewise; the state holds the PC.
};

void ForEachSuccessor(const DecodedInstruction& instruction, Position position,
                      const AbstractState& before,
                      absl::FunctionRef<void(Edge, Position, const AbstractState&)> visit);

}  // namespace truestack
