// Tells what fits in the address space, which `ulimit -v` or a 32-bit host may keep small.
#pragma once

#include <cstdint>

namespace truestack {

// Whether `size` bytes can be taken, and still leave enough for the caches of a large recording.
// For what is only quicker with them.
bool HasRoomToSpare(uint64_t size);

// Does what a failed `new` does. libelf and libdw report a lack of memory as if the section were
// absent, which would silently change the answer.
[[noreturn]] void RunOutOfMemory();

// Calls that if `errno` tells of one. Clear `errno` before the call in question.
void ExpectNoFailedAllocation();

}  // namespace truestack
