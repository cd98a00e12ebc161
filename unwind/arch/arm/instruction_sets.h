// Tells ARM code from Thumb code, and both from data. perf records no CPSR, and stripped files have
// no mapping symbols.
#pragma once

#include "unwind/arch/idioms.h"

namespace truestack {

// For an address that is known to have run. There is at least one, and Thumb comes first.
Readings PossibleReadingsAt(const Code& code, uint64_t address);

// For any address: false if it is surely data, or code in the other state.
bool MayStartInstruction(const Code& code, CodeAddress at);

// For Thumb code with no data just before it: whether `address` is the second half of an
// instruction.
bool IsMidInstruction(const Code& code, uint64_t address);

}  // namespace truestack
