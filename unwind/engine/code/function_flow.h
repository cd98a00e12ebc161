// Follows every path through a function from its entry, to the state before each instruction.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "unwind/engine/code/callees.h"

namespace truestack {

inline constexpr size_t kMaxFunctionInstructions = 200'000;

struct FunctionBounds {
  enum Extent : uint8_t {
    kUpToCalls,  // Without calls there is no doubt about which of them return, or what they pop.
    kReachable,  // `end` is only a limit, and other functions lie before it.
    kWhole,
  };

  CodeAddress entry;
  uint64_t end;
  Extent extent = kWhole;

  auto operator<=>(const FunctionBounds&) const = default;
};

struct FunctionFlow {
  struct Node {
    Node(const AbstractState& first_state, uint64_t first_after_call)
        : state(first_state), after_call(first_after_call) {}

    AbstractState state;
    uint64_t after_call;  // The last return address on the first path here, or 0.
    std::optional<DecodedInstruction> instruction;
    uint64_t kept_by_callee = 0;
  };

  std::map<Position, Node> nodes;
  // The state at the jumps that dispatch within the function, such as an interpreter's.
  std::optional<AbstractState> at_dispatch;
  std::set<uint64_t> callees;

  bool has_unseen_paths = false;  // The targets of those jumps were not looked for.
  bool has_tail_call = false;
  bool has_cold_part = false;
  bool jumps_out_with_frame = false;  // To what is no cold part. Only with kReachable.
  // Some return does not go to the caller, so SP is not what it seems: a callee pops its arguments,
  // or the entry is none.
  bool returns_astray = false;
  bool returns_well = false;
  // It calls, or dispatches, with a frame that only a prologue could have made.
  bool opens_frame = false;
};

// Whether other evidence allows a state at an address. Nothing if there is no evidence.
using StateCheck = std::function<std::optional<bool>(uint64_t address, const AbstractState&)>;

FunctionFlow FollowFunction(Callees& callees, const FunctionBounds& bounds,
                            const StateCheck& check);

}  // namespace truestack
