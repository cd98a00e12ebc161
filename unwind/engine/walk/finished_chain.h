// A user stack, stored as a callchain that perf shows as it is and that the engine does not walk
// again. docs/formats.md gives the layout.
#pragma once

#include <span>
#include <vector>

#include "unwind/engine/stack.h"
#include "unwind/engine/walk/user_state.h"
#include "unwind/process/address_space.h"

namespace truestack {

// The frames of `stack`, which is that of `sample`, without the kernel's.
std::span<const Frame> UserFrames(const perf::Sample& sample, const Stack& stack);

// How many entries of the callchain come before the user's part and its marker.
size_t EntriesBeforeUser(const perf::Sample& sample);

// Appends to `chain`, and cuts the stack rather than pass `max_entries`. Returns the sample's
// kMiscConverted bits.
uint16_t WriteFinishedChain(std::span<const Frame> frames, Stop stop, bool minus_one,
                            size_t max_entries, std::vector<uint64_t>& chain);

// Appends the user frames of a converted sample, and sets the stop.
void ReadFinishedChain(const perf::Sample& sample, ChainPart user, const AddressSpace& space,
                       Stack& stack);

}  // namespace truestack
