// Names the stubs of a procedure linkage table, which have no symbols.
#pragma once

#include <string>

#include "unwind/process/module.h"
#include "unwind/symbols/range_index.h"

namespace truestack {

// Names such as "memcpy@plt", demangled.
using PltStubs = RangeIndex<std::string>;

// Linkers differ in the order and size of their stubs, so each is named after the slot that its
// code jumps through. `module` has a file.
PltStubs FindPltStubs(const Module& module);

}  // namespace truestack
