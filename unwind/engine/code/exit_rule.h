// Reads a rule off the state in which a path leaves its function. The state is in terms of the
// registers where the path began, so the rule holds there.
#pragma once

#include "unwind/engine/code/abstract_state.h"
#include "unwind/engine/rule.h"

namespace truestack {

// `state` holds the caller's callee-saved registers. Stops with kNoRule if the values are not
// known well enough.
Rule RuleOfExit(const Architecture& arch, Value return_address, Value cfa,
                const AbstractState& state);

}  // namespace truestack
