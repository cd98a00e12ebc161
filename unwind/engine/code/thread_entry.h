// The few instructions after clone's system call, which a new thread runs with its parent's LR.
#pragma once

#include "unwind/engine/code/code_reader.h"

namespace truestack {

// Whether `at` lies between a system call and a branch to code that soon calls through a pointer.
// fork and vfork make the same system call, but their children return.
bool FollowsClone(const CodeReader& code, CodeAddress at);

}  // namespace truestack
