// A peer's answer as a stack, with each frame's module and offset.
#pragma once

#include "generators/truth/true_stack.h"
#include "golden/check/grade/peer.h"
#include "unwind/engine/stack.h"

namespace truestack {

// The truth only settles what perf's text cannot say: whether it took one from a signal's frames,
// and which file and how many frames a run of inlined lines stands for. A peer that has no way to
// say what is missing is taken to admit the cut and the gaps that the truth shows.
void ResolvePeerStack(const PeerStack& answer, const Task& task, const TrueStack& truth,
                      Stack& stack);

}  // namespace truestack
