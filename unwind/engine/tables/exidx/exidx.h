// Compiles .ARM.exidx and .ARM.extab (Exception Handling ABI for the Arm Architecture, sections 6,
// 7 and 10.3). They describe a function's body, so they hold at calls, but not in its prologue or
// epilogue.
#pragma once

#include <memory>

#include "unwind/elf/elf_file.h"
#include "unwind/engine/tables/unwind_table.h"

namespace truestack {

std::unique_ptr<UnwindTable> MakeExidxTable(const ElfFile& file);

Rule CompileUnwindOpcodes(Bytes opcodes, bool with_vectors = false);

}  // namespace truestack
