// Sees that an epilogue has just run, where there is a link register.
#pragma once

#include "unwind/engine/code/code_reader.h"

namespace truestack {

// Whether an instruction that releases a frame runs straight on to `at`.
bool FollowsEpilogue(const CodeReader& code, CodeAddress at);

}  // namespace truestack
