// The code at a file's entry point, which has no caller and often no table to say so.
#pragma once

#include "unwind/engine/code/code_reader.h"

namespace truestack {

// Where that code ends. 0 if it looks like an ordinary function, as the "entry" of a library may.
uint64_t EndOfProgramEntry(const CodeReader& code);

}  // namespace truestack
