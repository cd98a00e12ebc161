// Reads a user's chain whose entries lie inside calls, not after them. The CPU's branch stack gives
// each call's first byte, and `perf inject --convert-callchain` its last. Neither has gaps.
#pragma once

#include "unwind/engine/walk/place_cache.h"

namespace truestack {

// perf leaves no mark on a chain that it has unwound, so the code decides.
bool LooksUnwoundByPerf(PlaceCache& places, const Task& task, const perf::Sample& sample,
                        ChainPart chain);

// Only a recording that had stack dumps, and so has the mappings of data, can have been unwound.
inline bool IsChainOfCalls(PlaceCache& places, const Task& task, const perf::Sample& sample,
                           ChainPart chain) {
  return chain.size() > 0 && sample.stack.empty() &&
         (sample.event->has_chain_in_branches() ||
          ((sample.event->flags & perf::kFlagMmapData) &&
           LooksUnwoundByPerf(places, task, sample, chain)));
}

Stop ReadChainOfCalls(PlaceCache& places, const Task& task, const perf::Sample& sample,
                      ChainPart chain, std::vector<Frame>& frames);

}  // namespace truestack
