// An x86 instruction in Capstone's terms, and a quick way to get the commonest ones.
#pragma once

#include <capstone/capstone.h>

#include <array>
#include <optional>

#include "unwind/arch/decoder.h"

namespace truestack {

struct X86Instruction {
  unsigned id = X86_INS_INVALID;
  uint8_t size = 0;
  bool is_relative_branch = false;
  std::array<cs_x86_op, 2> operands = {};  // The destination first. X86_OP_INVALID if absent.
};

// Capstone takes a microsecond for an instruction, most of it to print text that nobody reads. This
// knows the unprefixed forms that make up nine tenths of compiled code, and gives nothing for the
// rest. Apart from calls, returns, pushes and pops, each writes at most its first operand. One
// `id` stands for all conditions, one for all shifts and one for both ways to widen.
std::optional<X86Instruction> ReadCommonX86Form(uint64_t address, Bytes code, int word_size);

// What a test holds the quick way to.
std::unique_ptr<Decoder> MakeCapstoneOnlyX86Decoder(const Architecture& arch);

}  // namespace truestack
