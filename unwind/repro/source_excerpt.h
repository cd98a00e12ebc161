// Writes the least DWARF that gives some instructions their source lines and inlined calls.
#pragma once

#include <map>

#include "unwind/repro/sparse_elf.h"
#include "unwind/symbols/symbolizer.h"

namespace truestack {

// `names` is by link-time address.
void AddSourcePlaces(const std::map<uint64_t, Symbolized>& names, SparseElf& out);

}  // namespace truestack
