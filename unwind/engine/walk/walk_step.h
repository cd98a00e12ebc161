// The report of one step of a walk, for those who ask how a stack came about.
#pragma once

#include <optional>
#include <vector>

#include "unwind/engine/frame_state.h"
#include "unwind/engine/rule.h"

namespace truestack {

// The attempt to find the caller of one user frame. Pointers last as long as the Unwinder.
struct WalkStep {
  size_t frame = 0;  // The index in Stack::frames.
  Registers registers;
  // Its `method` is its source. Null where the kernel's chain is followed, which takes no rule.
  const Rule* rule = nullptr;
  // Set if the walk turned to the frame pointer and LR.
  const FrameLinks* links = nullptr;
  EvidenceSet evidence;  // All that the rule, the links and the walk's own choices rest on.
  std::vector<StackRead> reads;
  // Set if the step gave a caller. The walk may still have refused it, and then ends here.
  std::optional<Registers> caller;
};

}  // namespace truestack
