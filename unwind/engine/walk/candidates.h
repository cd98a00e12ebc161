// Settles, for one sample, code that allows two rules.
#pragma once

#include "unwind/engine/frame_state.h"
#include "unwind/engine/walk/place_cache.h"

namespace truestack {

// One candidate is true, so if the others lead to no return address, it is the one left. Returns
// `ambiguous` itself if that does not settle it.
const Rule& ChooseCandidate(const Rule& ambiguous, PlaceCache& places, const AddressSpace& space,
                            const Architecture& arch, const StackDump& dump,
                            const Registers& registers);

}  // namespace truestack
