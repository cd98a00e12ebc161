// What the instructions just before a sampled PC say about 32-bit Arm's conditional execution.
#pragma once

#include "unwind/engine/code/code_reader.h"
#include "unwind/engine/code/control_flow.h"

namespace truestack {

// A sample may fall inside an IT block, where the instructions ahead are conditional.
Position PositionOfSample(const CodeReader& code, CodeAddress at);

// A conditional epilogue that the PC is in the middle of. Without CPSR, it may be half done or
// not done at all.
struct ConditionalEpilogue {
  Position start;
  uint8_t condition;
};

std::optional<ConditionalEpilogue> FindConditionalEpilogue(const CodeReader& code, CodeAddress at);

}  // namespace truestack
