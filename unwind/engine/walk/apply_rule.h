// One step of a walk over stack bytes.
#pragma once

#include <optional>

#include "unwind/engine/frame_state.h"
#include "unwind/engine/rule.h"

namespace truestack {

// Turns `registers` into the caller's, with the PC as it was stored, Thumb bit and signature
// included. If that cannot be done, leaves them as they are and says why.
std::optional<Stop> ApplyRule(const Rule& rule, const Architecture& arch, const StackDump& dump,
                              Registers& registers);

}  // namespace truestack
