// Where an architecture's mcontext_t has each register.
#pragma once

#include "generators/kernel_model/target.h"
#include "unwind/io/byte_writer.h"

namespace truestack {

bool HasSignalContext(const Architecture& arch);

// Appends the words that give a context the thread's registers, as kUnwindSample has them. The
// runner keeps its own pointers to thread-local and global data.
void AppendSignalContext(const Machine& thread, uint64_t pc, bool knows_state, ByteWriter& request);

}  // namespace truestack
