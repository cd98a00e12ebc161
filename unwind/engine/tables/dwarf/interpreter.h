// Runs call frame instructions (DWARF 5, section 6.4.2) up to an address, and compiles that row.
#pragma once

#include "unwind/engine/rule.h"
#include "unwind/engine/tables/dwarf/entries.h"

namespace truestack {

inline constexpr size_t kMaxRememberedRows = 64;

Rule CompileCfi(const Fde& fde, uint64_t address);

}  // namespace truestack
