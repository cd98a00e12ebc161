// Finds a file's exported functions as the loader does, for one that has no section headers.
#pragma once

#include "unwind/elf/elf_file.h"

namespace truestack {

std::vector<ElfSymbol> DynamicCodeSymbols(const ElfFile& file);

}  // namespace truestack
