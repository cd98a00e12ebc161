// Tells a frame-pointer chain that loops from recursion. x86 kernels follow either until their
// chain is full.
#pragma once

#include <span>

#include "unwind/engine/walk/place_cache.h"

namespace truestack {

// Whether `caller` is among `frames` already, and its call cannot have led to `callee`.
bool ClosesLoop(std::span<const Frame> frames, const Place& callee, Place& caller);

}  // namespace truestack
