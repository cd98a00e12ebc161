// Decides what the frame pointer and LR hold at an address, from a table and from the code.
#pragma once

#include "unwind/engine/code/module_code.h"
#include "unwind/engine/tables/unwind_table.h"

namespace truestack {

// A table says that the frame pointer is saved, but not whether it has been set since, unless the
// CFA is based on it. The frame pointer is then unknown.
FrameLinks LinksOfRule(const Architecture& arch, const Rule& rule);

// The table decides where it can, and the code elsewhere.
FrameLinks ResolveLinks(ModuleCode& code, const std::optional<TableEntry>& entry,
                        const CodePoint& point);

}  // namespace truestack
