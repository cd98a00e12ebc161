// What a sample holds of a thread's user-mode state, in the engine's terms.
#pragma once

#include "unwind/engine/frame_state.h"
#include "unwind/perf_data/records.h"

namespace truestack {

// A run of a sample's callchain, between markers.
struct ChainPart {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
};

struct ChainParts {
  ChainPart kernel;
  ChainPart user;
};

ChainParts SplitChain(const perf::Sample& sample);

void ReadRegisters(const perf::Sample& sample, const Architecture& arch, Registers& registers);

}  // namespace truestack
