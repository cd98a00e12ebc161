// Tells ARM code from Thumb code. perf records no CPSR, and stripped files have no mapping symbols.
#pragma once

#include "unwind/engine/code/code_reader.h"

namespace truestack {

struct PossibleStates {
  bool arm;
  bool thumb;
};

PossibleStates PossibleStatesAt(const CodeReader& code, uint64_t address);

}  // namespace truestack
