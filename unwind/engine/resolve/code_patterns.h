// What can be told of the code where there is no instruction decoder.
#pragma once

#include "unwind/elf/elf_file.h"
#include "unwind/engine/rule.h"

namespace truestack {

// True where the description lists no calls.
bool MayFollowCall(const ElfFile& file, uint64_t address);
bool MayFollowClone(const ElfFile& file, uint64_t address);

// 0 unless the file's entry is the loader's.
uint64_t EndOfLoaderEntry(const ElfFile& file);

// Stops with kNoRule unless the address is in a PLT that leaves SP and LR alone.
Rule PltRuleAt(const ElfFile& file, uint64_t address);

}  // namespace truestack
