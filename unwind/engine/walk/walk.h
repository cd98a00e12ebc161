// The one walk loop, over stack bytes or over the kernel's frame-pointer chain.
#pragma once

#include <vector>

#include "unwind/engine/walk/place_cache.h"
#include "unwind/engine/walk/user_state.h"
#include "unwind/engine/walk/usual_steps.h"
#include "unwind/engine/walk/walk_step.h"
#include "unwind/process/task_table.h"

namespace truestack {

// Appends the user frames. `registers` holds at least the PC. `steps` may be null.
Stop WalkUserStack(PlaceCache& places, UsualSteps& usual, const Task& task,
                   const perf::Sample& sample, ChainPart chain, const Registers& registers,
                   std::vector<Frame>& frames, std::vector<WalkStep>* steps);

}  // namespace truestack
