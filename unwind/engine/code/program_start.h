// The code that runs before `main`: a file's entry point, and the C library's part.
#pragma once

#include "unwind/engine/code/callees.h"
#include "unwind/process/module.h"

namespace truestack {

// Where the code at the entry point ends. 0 if it looks like an ordinary function.
uint64_t EndOfProgramEntry(const Module& module, const CodeReader& code);

// The return address of the call of `main`. Nothing unless the file has the C library, and that has
// just one such call.
std::optional<CodeAddress> FindReturnFromMain(const Module& module, Callees& callees);

}  // namespace truestack
