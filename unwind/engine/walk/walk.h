// The walk from a sampled PC to the outermost frame that can be trusted.
#pragma once

#include <vector>

#include "unwind/engine/walk/usual_step.h"
#include "unwind/engine/walk/walk_step.h"

namespace truestack {

// Appends the user frames. `steps` may be null.
Stop WalkUserStack(RecentCallers& recent, const Task& task, const perf::Sample& sample, uint64_t pc,
                   ChainPart chain, const RegisterReader& reader, std::vector<Frame>& frames,
                   std::vector<WalkStep>* steps);

}  // namespace truestack
