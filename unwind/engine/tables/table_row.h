// What a table says of a run of instructions, word for word. A walk's rule leaves out what it has
// no use for, and allows for compilers' habits. An audit may do neither.
#pragma once

#include "unwind/arch/architecture.h"
#include "unwind/engine/rule.h"

namespace truestack {

// Stands for a register that its architecture does not describe.
inline constexpr int kOtherRegister = kFirstVector - 1;

struct TableRow {
  uint64_t start = 0;
  uint64_t end = 0;
  // Its CFA is the table's own, which lies above any register save area. It has vector registers
  // too, and every slot is kAtCfa.
  Rule rule;
  Signing signing = Signing::kNone;
};

}  // namespace truestack
