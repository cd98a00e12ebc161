// One ELF file that stands in for a module's file and debug file, as far as some of its code goes.
#pragma once

#include <map>

#include "unwind/repro/address_ranges.h"
#include "unwind/repro/archive.h"
#include "unwind/symbols/symbolizer.h"

namespace truestack {

// Holds `kept`, the PLT, and the tables and symbols of both. `names` has the frames' instructions,
// by link-time address. `module` has a file.
SparseFile ExcerptOf(const Module& module, AddressRanges kept,
                     const std::map<uint64_t, Symbolized>& names);

}  // namespace truestack
