// DWARF call frame information as an unwind table: .eh_frame, and where that has no entry, the
// .debug_frame of the file or of its debug file.
#pragma once

#include <memory>

#include "unwind/engine/tables/unwind_table.h"
#include "unwind/process/module.h"

namespace truestack {

std::unique_ptr<UnwindTable> MakeDwarfTable(const Module& module);

}  // namespace truestack
