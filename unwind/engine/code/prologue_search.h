// Finds where a function may start in stripped 32-bit Arm code, by the instruction that pushes LR.
#pragma once

#include <optional>

#include "unwind/engine/code/code_reader.h"

namespace truestack {

inline constexpr uint64_t kMaxPrologueDistance = 1 << 17;
inline constexpr uint64_t kMaxSpillDistance = 24;

// The nearest push before `at`. Half an instruction can look like one, so a caller checks that the
// code from there behaves like a function, and flows to `at`.
std::optional<CodeAddress> FindPushBefore(const CodeReader& code, CodeAddress at);

// A variadic function pushes its argument registers, or makes room for them, before it pushes LR.
// An APCS frame starts with a copy of SP.
std::optional<CodeAddress> FindSpillBefore(const CodeReader& code, CodeAddress push);

}  // namespace truestack
