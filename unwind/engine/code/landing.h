// The end of a throw. The runtime copies the handler's registers over those that its own frame has
// saved, the return address among them, and then "returns".
#pragma once

#include "unwind/engine/code/callees.h"

namespace truestack {

// Whether a function that throws this way may have started the copy. That is its last real call, so
// this is true where no other lies ahead.
bool MayBeLanding(Callees& callees, CodeAddress at, uint64_t end_of_function);

}  // namespace truestack
