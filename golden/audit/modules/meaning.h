// All that an audit needs to know of one instruction.
#pragma once

#include "unwind/arch/side_effects.h"
#include "unwind/engine/code/code_reader.h"

namespace truestack::audit {

struct Meaning {
  Meaning(const CodeReader& code, CodeAddress at);

  // A short branch is shared by all with its bytes. Its target is then that of the first.
  CodeAddress Target(CodeAddress target, uint64_t own_address) const {
    return {target.address + (own_address - address), target.thumb};
  }

  uint64_t address;
  uint64_t sets = 0;
  uint64_t sets_vectors = 0;  // By their places in the architecture's list.
  uint8_t size = 0;
  bool stores = false;  // By one of its operations.
  // It always goes on to the next, and means the same wherever it is.
  bool is_plain = false;
  // It is plain, and changes nothing that is followed but general registers.
  bool only_computes = false;
  std::optional<Signing> signing;
  std::optional<DecodedInstruction> instruction;  // Without it, the rest means nothing.
  SideEffects effects;
};

}  // namespace truestack::audit
