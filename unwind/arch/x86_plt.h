// The PLT stubs of both x86 architectures.
#pragma once

#include "unwind/arch/architecture.h"

namespace truestack {

// jmp *slot(%rip), jmp *slot, or jmp *slot(%ebx) with the GOT's address in ebx.
inline std::optional<SlotJump> MatchX86PltStub(ByteReader in, uint64_t address,
                                               std::optional<uint64_t> got) {
  const uint16_t opcode = in.U16();
  uint64_t base = 0;
  if (opcode == 0xa3ff && got) {
    base = *got;
  } else if (opcode != 0x25ff) {
    return std::nullopt;
  } else if (!got) {
    base = address + 6;
  }
  // A stub of 8 bytes opens with its jump. One of 16 may have endbr or a move before it.
  const uint64_t stub = address % 8 == 0 ? address : address & ~uint64_t{15};
  const uint64_t slot = base + in.S32();
  return SlotJump{got ? slot & UINT32_MAX : slot, stub};
}

}  // namespace truestack
