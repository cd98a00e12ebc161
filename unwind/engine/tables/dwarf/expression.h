// Evaluates the DWARF expressions that call frame information can hold (DWARF 5, section 2.5).
#pragma once

#include <optional>

#include "unwind/engine/frame_state.h"
#include "unwind/engine/stack.h"

namespace truestack {

inline constexpr int kMaxExpressionSteps = 1000;
inline constexpr int kMaxExpressionDepth = 64;

// `first` is pushed before it starts. Sets `result`, or says why it cannot.
std::optional<Stop> EvaluateExpression(ByteReader code, const Architecture& arch,
                                       const Registers& registers, const StackDump& dump,
                                       std::optional<uint64_t> first, uint64_t& result);

}  // namespace truestack
