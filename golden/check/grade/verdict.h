// Grades one unwound stack against the truth.
#pragma once

#include <string_view>

#include "golden/check/grade/alignment.h"

namespace truestack {

enum class Verdict : uint8_t {
  kExact,  // Every address equals the truth.
  // The frames given are true and in order, and the unwinder said that some are missing.
  kCut,  // Only outer ones are.
  kGap,  // Some between them are, each where it said so.
  // They are true and in order, but some are missing where it did not say so.
  kSilent,
  kWrong,
  kUngraded,  // The recorder is not sure of the truth.
};

std::string_view NameOf(Verdict verdict);

inline bool IsFailure(Verdict verdict) {
  return verdict == Verdict::kSilent || verdict == Verdict::kWrong;
}

Verdict Grade(const TrueStack& truth, const Stack& stack);

}  // namespace truestack
