// Rules as text.
#pragma once

#include <string>

#include "unwind/arch/architecture.h"
#include "unwind/engine/rule.h"

namespace truestack {

// Such as "cfa = sp+16, ra = [cfa-8], bp = [cfa-16]". Brackets mean the word at an address.
std::string RuleText(const Rule& rule, const Architecture& arch);

// The parts of that, after their equals signs.
std::string CfaText(const Rule& rule, const Architecture& arch);
std::string LocationText(const Rule& rule, const Location& location, const Architecture& arch);

// perf's name for a register that goes by its DWARF number, or that of a vector register.
std::string RegisterName(uint64_t dwarf, const Architecture& arch);

}  // namespace truestack
