// Keeps the entries of a module's unwind tables that describe some of its code.
#pragma once

#include "unwind/process/module.h"
#include "unwind/repro/sparse_elf.h"

namespace truestack {

// .eh_frame with its index, .debug_frame, and .ARM.exidx with its part of .ARM.extab.
void AddTables(const Module& module, const AddressRanges& code, SparseElf& out);

}  // namespace truestack
