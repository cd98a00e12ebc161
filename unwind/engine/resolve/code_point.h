// A frame's PC, as a link-time address.
#pragma once

#include "unwind/arch/decoder.h"

namespace truestack {

struct CodePoint {
  CodeAddress at;  // Only a return address tells Arm's state.
  bool is_return_address = false;

  // A call may be the last instruction of its function, so a return address is looked up just
  // before itself.
  uint64_t instruction() const { return at.address - (is_return_address ? 1 : 0); }
};

}  // namespace truestack
