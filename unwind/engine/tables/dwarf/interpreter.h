// Runs call frame instructions (DWARF 5, section 6.4.2): up to an address for a walk, or through a
// whole entry for an audit.
#pragma once

#include <vector>

#include "unwind/engine/tables/dwarf/entries.h"
#include "unwind/engine/tables/table_row.h"

namespace truestack {

inline constexpr size_t kMaxRememberedRows = 64;

Rule CompileCfi(const Fde& fde, uint64_t address);

std::vector<TableRow> ReadCfiRows(const Fde& fde);

}  // namespace truestack
