// Evaluates the DWARF expressions that call frame information can hold (DWARF 5, section 2.5).
#pragma once

#include <optional>

#include "absl/functional/function_ref.h"
#include "unwind/engine/frame_state.h"
#include "unwind/engine/stack.h"

namespace truestack {

inline constexpr int kMaxExpressionSteps = 1000;
inline constexpr int kMaxExpressionDepth = 64;

// Returns false if the word cannot be had.
using WordReader = absl::FunctionRef<bool(uint64_t address, uint64_t& word)>;

// `first` is pushed before it starts. Sets `result`, or says why it cannot.
std::optional<Stop> EvaluateExpression(ByteReader code, const Architecture& arch,
                                       const Registers& registers, WordReader memory,
                                       std::optional<uint64_t> first, uint64_t& result);

inline std::optional<Stop> EvaluateExpression(ByteReader code, const Architecture& arch,
                                              const Registers& registers, const StackDump& dump,
                                              std::optional<uint64_t> first, uint64_t& result) {
  const auto read = [&](uint64_t address, uint64_t& word) { return dump.ReadWord(address, word); };
  return EvaluateExpression(code, arch, registers, read, first, result);
}

}  // namespace truestack
