// A quick proof, for x86, that a function has no frame at an address.
#pragma once

#include "unwind/engine/code/code_reader.h"

namespace truestack {

// True if the instruction there returns, or if the code gets there from `entry`, only ever forward,
// and leaves the stack alone on the way. False proves nothing.
bool IsSurelyFrameless(const CodeReader& code, uint64_t entry, uint64_t address);

}  // namespace truestack
