// Reads a rule and frame links off a state that was followed from a function's entry.
#pragma once

#include "unwind/engine/code/abstract_state.h"
#include "unwind/engine/rule.h"

namespace truestack {

// Without `trust_sp`, only the frame pointer can locate the frame.
Rule RuleOfState(const Architecture& arch, const AbstractState& state, bool trust_sp);
FrameLinks LinksOfState(const Architecture& arch, const AbstractState& state);

Rule RuleAtEntry(const Architecture& arch);

}  // namespace truestack
