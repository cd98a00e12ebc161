// Reads a rule off the state that an analysis has reached.
#pragma once

#include "unwind/arch/idioms.h"
#include "unwind/engine/rule.h"

namespace truestack {

// For a state that was followed from a function's entry. Without `trust_sp`, only the frame pointer
// can locate the frame.
Rule RuleOfState(const Idioms& idioms, const AbstractState& state, bool trust_sp);
FrameLinks LinksOfState(const Architecture& arch, const AbstractState& state);

Rule RuleAtEntry(const Architecture& arch);

// For the state in which a path leaves its function, which holds the caller's callee-saved
// registers. It is in terms of the registers where the path began, so the rule holds there. Stops
// with kNoRule if the values are not known well enough.
Rule RuleOfExit(const Idioms& idioms, Value return_address, Value cfa, const AbstractState& state);

}  // namespace truestack
