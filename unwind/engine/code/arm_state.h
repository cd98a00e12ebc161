// Tells ARM code from Thumb code, and both from data. perf records no CPSR, and stripped files have
// no mapping symbols.
#pragma once

#include "unwind/engine/code/code_reader.h"

namespace truestack {

struct PossibleStates {
  bool arm;
  bool thumb;
};

// For an address that is known to have run. At least one state is possible.
PossibleStates PossibleStatesAt(const CodeReader& code, uint64_t address);

// For any address: false if it is surely data, or code in the other state.
bool MayStartInstruction(const CodeReader& code, CodeAddress at);

// For Thumb code with no data just before it: whether `address` is the second half of an
// instruction.
bool IsMidInstruction(const CodeReader& code, uint64_t address);

}  // namespace truestack
