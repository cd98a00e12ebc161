// Follows every path through a function from its entry, to the state before each instruction.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "unwind/engine/code/code_reader.h"
#include "unwind/engine/code/control_flow.h"

namespace truestack {

inline constexpr size_t kMaxFunctionInstructions = 200'000;

struct FunctionBounds {
  CodeAddress entry;
  uint64_t end;
  // Without calls there is no doubt about which of them return, or what they pop.
  bool past_calls = true;

  auto operator<=>(const FunctionBounds&) const = default;
};

struct FunctionFlow {
  struct Node {
    AbstractState state;
    uint64_t after_call;  // The last return address on the first path here, or 0.
    std::optional<DecodedInstruction> instruction;
  };

  std::map<Position, Node> nodes;
  // The state at the jumps that dispatch within the function, such as an interpreter's.
  std::optional<AbstractState> at_dispatch;
  std::set<uint64_t> callees;

  bool has_tail_call = false;
  bool has_cold_part = false;
  // Some return does not go to the caller, so SP is not what it seems: a callee pops its arguments,
  // or the entry is none.
  bool returns_astray = false;
};

// Whether other evidence allows a state at an address. Nothing if there is no evidence.
using StateCheck = std::function<std::optional<bool>(uint64_t address, const AbstractState&)>;

FunctionFlow FollowFunction(const CodeReader& code, const FunctionBounds& bounds,
                            const StateCheck& check);

// The return address and the caller's SP, in terms of the registers at a function's entry.
Value ReturnAddressAtEntry(const Architecture& arch);
Value CfaAtEntry(const Architecture& arch);

}  // namespace truestack
