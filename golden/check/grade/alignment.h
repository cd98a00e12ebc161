// Finds the true frame that each unwound frame stands for. In a recursion there are many ways.
#pragma once

#include <vector>

#include "generators/truth/true_stack.h"
#include "unwind/engine/stack.h"

namespace truestack {

// For the first frames of a stack, their indices in the truth, which rise.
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
