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
};

struct FunctionFlow {
  struct Node {
    AbstractState state;
    std::optional<DecodedInstruction> instruction;
  };

  std::map<Position, Node> nodes;
  std::set<uint64_t> callees;
  bool returns = false;
  bool has_tail_call = false;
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
