// Grades one unwound stack against the truth.
#pragma once

#include <string_view>

#include "generators/truth/true_stack.h"
#include "unwind/engine/stack.h"

namespace truestack {

enum class Verdict : uint8_t {
  kExact,  // Every address equals the truth.
  // The frames given are true and in order, and the unwinder said that some are missing.
  kCut,     // Only outer ones are.
  kGap,     // Some between them are.
  kSilent,  // The same, but it claimed to be complete.
  kWrong,
  kUngraded,  // The recorder is not sure of the truth.
};

std::string_view NameOf(Verdict verdict);

inline bool IsFailure(Verdict verdict) {
  return verdict == Verdict::kSilent || verdict == Verdict::kWrong;
}

// Whether `frame` stands for `true_frame`: the same address or, if it has none, the same function.
bool Matches(const Frame& frame, const TrueFrame& true_frame);

Verdict Grade(const TrueStack& truth, const Stack& stack);

}  // namespace truestack
