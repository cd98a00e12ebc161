// Grades one unwound stack against the truth.
#pragma once

#include <string_view>
#include <vector>

#include "generators/truth/true_stack.h"
#include "unwind/engine/stack.h"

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

// The true frame that each of a stack's first frames stands for, as indices that rise. In a
// recursion there are many alignments.
using Alignment = std::vector<size_t>;

// Whether `frame` stands for `true_frame`: the same address or, if it has none, the same function.
bool Matches(const Frame& frame, const TrueFrame& true_frame);

// Whether the unwinder said that frames may be missing just before this one.
inline bool AdmitsGap(const Frame& frame) { return frame.after_gap || !frame.has_address(); }

// Aligns as many frames as can be with true frames skipped only where the stack admits a gap. If it
// claims to reach the thread's entry, it ends there if it can. The time is linear in the stack and
// in the true frames that are skipped, so the outer frames of a cut stack cost nothing.
Alignment AlignAsAdmitted(const TrueStack& truth, const Stack& stack);

// Aligns the rest of the frames too, skipping true ones anywhere, up to the first false frame.
Alignment AlignInOrder(const TrueStack& truth, const Stack& stack, Alignment start = {});

}  // namespace truestack
