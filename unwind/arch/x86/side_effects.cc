// x86 has no callee-saved vectors. Only its common forms are surely decoded in full.
#include "unwind/arch/side_effects.h"

#include "unwind/arch/x86/instruction.h"

namespace truestack {

SideEffects ReadX86SideEffects(const Architecture& arch, CodeAddress at, Bytes code) {
  const uint32_t word = ByteReader(code).U32();
  if (word >> 25 == 0x7d && (word & 0xffffff) == 0x1e0ff3)
    return SideEffects::Known();  // endbr64, endbr32
  // Moves, jumps and calls are most of what is read, and their opcodes tell enough.
  const uint32_t rest = arch.word_size == 8 && (word & 0xf0) == 0x40 ? word >> 8 : word;
  const uint8_t opcode = rest;
  if (opcode == 0x89 || opcode == 0xc7)
    return SideEffects::Known(/*may_store=*/(rest & 0xc000) != 0xc000);
  if (opcode == 0x8b || opcode == 0x8d || (opcode & 0xf8) == 0xb8 || (opcode & 0xfe) == 0xe8 ||
      opcode == 0xeb || (opcode & 0xf0) == 0x70 || (rest & 0xf0ff) == 0x800f)
    return SideEffects::Known(/*may_store=*/opcode == 0xe8);
  const std::optional<X86Instruction> common = ReadCommonX86Form(at.address, code, arch.word_size);
  if (!common) return {};
  const bool only_reads = common->id == X86_INS_CMP || common->id == X86_INS_TEST;
  return SideEffects::Known(common->id == X86_INS_PUSH || common->id == X86_INS_CALL ||
                            (common->operands[0].type == X86_OP_MEM && !only_reads));
}

}  // namespace truestack
