// Recognises, by its shape, the code of a C library that runs on a stack that its caller did not
// leave it: the child's part of clone, setcontext and longjmp.
#pragma once

#include "unwind/engine/code/code_reader.h"

namespace truestack {

// clone tests the result of its system call. The parent returns at once, and the child calls
// through a pointer, having given up what it would need to return.
CloneRole RoleByShapeOfClone(const CodeReader& code, uint64_t address);

// Whether code that has no frame at `at` goes on to set the signal mask and load both LR and SP,
// without ever saving LR.
bool ResumesContext(const CodeReader& code, CodeAddress at);

// Whether the code runs on to `at` from a load of LR through a pointer, and replaces SP by then.
bool IsAtEndOfLongJump(const CodeReader& code, CodeAddress at);

}  // namespace truestack
