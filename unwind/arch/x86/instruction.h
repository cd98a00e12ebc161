// An x86 instruction in Capstone's terms, and a quick way to get the commonest ones.
#pragma once

#include <capstone/capstone.h>

#include <array>
#include <optional>

#include "unwind/arch/decoder.h"

namespace truestack {

// What matters here of a cs_x86_op, in a third of the room.
struct X86Operand {
  uint8_t type = X86_OP_INVALID;
  uint8_t size = 0;
  bool has_segment = false;
  uint16_t reg = X86_REG_INVALID;  // Or the base of an address.
  uint16_t index = X86_REG_INVALID;
  int64_t value = 0;  // An immediate, or a displacement.
};

struct X86Instruction {
  unsigned id = X86_INS_INVALID;
  uint8_t size = 0;
  bool is_relative_branch = false;
  std::array<X86Operand, 2> operands = {};  // The destination first. X86_OP_INVALID if absent.
};

// Capstone takes a microsecond for an instruction, most of it to print text that nobody reads. This
// knows the forms that make up nearly all compiled code, and gives nothing for the rest. Apart from
// calls, returns, pushes and pops, each writes at most its first operand. One `id` stands for all
// conditions, one for all shifts, one for both ways to widen and one for all SSE, whose registers
// are left out.
std::optional<X86Instruction> ReadCommonX86Form(uint64_t address, Bytes code, int word_size);

// What a test holds the quick way to.
std::unique_ptr<Decoder> MakeCapstoneOnlyX86Decoder(const Architecture& arch);

}  // namespace truestack
