// Recognises the kernel's and the C library's signal trampolines, which often have no table.
#pragma once

#include "unwind/elf/elf_file.h"
#include "unwind/engine/rule.h"

namespace truestack {

// The rule at `address`, if an instruction of a trampoline is there.
std::optional<Rule> SignalRuleAt(const ElfFile& file, uint64_t address);

// The rule in a "[sigpage]" mapping. There is no file to read, so this works only where there is
// one trampoline, or each has a fixed place.
std::optional<Rule> SignalPageRule(const Architecture& arch, uint64_t offset);

}  // namespace truestack
