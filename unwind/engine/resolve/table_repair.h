// Settles a disagreement between a table and the code. Hand-written tables lag behind their
// instructions, or leave out an epilogue.
#pragma once

#include "unwind/engine/code/code_reader.h"
#include "unwind/engine/rule.h"
#include "unwind/engine/tables/dwarf/entries.h"

namespace truestack {

// CompileCfi(), less two slips that need no analysis to see.
Rule CompileMendedCfi(const CodeReader& code, const Fde& fde, uint64_t address);

// The table's rule, unless the code's shows it to be wrong.
Rule Repair(const Architecture& arch, Rule table, const Rule& code);

}  // namespace truestack
