// Reads the table of a compiler's switch. Without it, a case that never returns has no rule.
#pragma once

#include <set>

#include "unwind/arch/idioms.h"

namespace truestack::x86 {

// Where the indirect jump at `address` can go. Empty unless the code just before it both names a
// table and bounds its index.
std::set<uint64_t> CasesOfSwitch(const Code& code, uint64_t address);

}  // namespace truestack::x86
