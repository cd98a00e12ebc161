// SFrame, in versions 1 to 3 of "The SFrame Format" from binutils. It gives the CFA, the return
// address and the frame pointer, and no other register.
#pragma once

#include <memory>

#include "unwind/elf/elf_file.h"
#include "unwind/engine/tables/unwind_table.h"

namespace truestack {

// Empty if the file has none.
Section SframeOf(const ElfFile& file);

// It has no entries if the section is of another version or architecture.
std::unique_ptr<UnwindTable> MakeSframeTable(const Architecture& arch, Section section);

}  // namespace truestack
