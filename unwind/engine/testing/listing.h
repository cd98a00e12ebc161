// Turns a listing of machine code into an ELF file. Each line of a listing is one of these:
//
//   48 89 e5  mov %rsp, %rbp    Code, as objdump shows it. A group of digits is one unit, in the
//                               architecture's byte order. After two spaces comes a comment.
//   name:                       A label, of which the file knows nothing.
//   QUESTION => ANSWER          What the engine must say of this address; see test_program.h.
//   // text                     A comment.
//
//   .function NAME              A label and a symbol, up to the next .function or .end.
//   .symbol NAME                A label, and a symbol with no type and no size.
//   .cfi_startproc [signal]     An FDE, up to the next one, .function or .end.
//   .cfi_offset bp, -16         And others as in GNU as. Registers have perf's names.
//   .cfi_return_column t0       For this FDE.
//   .attribute rv64i2p1_zcmp1p0 RISC-V's Tag_RISCV_arch.
//   .exidx 80a8b0b0             An entry of .ARM.exidx for the code from here on.
//   .go NAME [asm] [spwrite]    A label, and a function of .gopclntab, up to the next or .end.
//   .go_frame SIZE              Its frame's size from here on.
//   .entry                      The entry point.
//   .thumb, .arm                The state of the labels and symbols that follow.
//   .fill COUNT, CODE           The same code many times.
//   .text, .plt                 Where the code goes: from 0x1000, which is the default, or 0x800.
//   .import NAME                A slot for a PLT stub, labelled NAME_slot. They start at 0x3000.
//   .map NAME PATH              A label for a mapping whose file is not at hand.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "unwind/arch/architecture.h"

namespace truestack {

struct Listing {
  struct Label {
    std::string name;
    uint64_t address;  // With the Thumb bit, as is the next.
  };
  struct Expectation {
    uint64_t address;
    std::string question;
    std::string answer;
    int line;
  };
  struct OtherMapping {
    uint64_t address;
    std::string path;
  };

  std::string image;
  std::vector<Label> labels;
  std::vector<Expectation> expectations;
  std::vector<OtherMapping> other_mappings;
};

enum class Symbols { kKept, kStripped };

// A line that makes no sense fails the test.
Listing ReadListing(const Architecture& arch, std::string_view text, Symbols symbols);

// Split at spaces and commas.
std::vector<std::string> WordsOf(std::string_view text);

// By its name or its alias. Fails the test if there is none.
const Register& RegisterNamed(const Architecture& arch, std::string_view name);

}  // namespace truestack
