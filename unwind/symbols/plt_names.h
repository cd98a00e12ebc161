// Names the stubs of a procedure linkage table, which have no symbols.
#pragma once

#include <string>

#include "unwind/process/module.h"
#include "unwind/symbols/range_index.h"

namespace truestack {

// Names such as "memcpy@plt", demangled.
using PltStubs = RangeIndex<std::string>;

// `module` has a file.
PltStubs NamePltStubs(const Module& module);

}  // namespace truestack
