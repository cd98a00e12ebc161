#include "unwind/arch/x86/instruction.h"

#include <gtest/gtest.h>

#include <random>

#include "absl/strings/escaping.h"

namespace truestack {
namespace {

// Every opcode, with and without prefixes, REX and the escape byte, then random bytes cut at a
// random length.
TEST(CommonX86Forms, DecodeAsCapstoneDoes) {
  for (const Architecture* arch : {ArchitectureNamed("i686"), ArchitectureNamed("x86_64")}) {
    const auto quick = MakeDecoder(*arch);
    const auto reference = MakeCapstoneOnlyX86Decoder(*arch);
    std::mt19937 random(arch->word_size);
    int common = 0;
    for (int round = 0; round < 600'000; ++round) {
      std::string code;
      while (random() % 4 == 0) code += "\x66\x66\x2e\xf3"[random() % 4];
      if (arch->word_size == 8 && random() % 3 != 0)
        code += static_cast<char>(0x40 + random() % 16);
      if (random() % 4 == 0) code += '\x0f';
      code += static_cast<char>(round);
      // Small numbers, and a SIB byte for SP, are rare among random bytes and usual in code.
      for (size_t left = random() % 12; left > 0; --left)
        code += random() % 3 == 0 ? "\x00\x00\xff\x24"[random() % 4] : static_cast<char>(random());
      const CodeAddress at = {random()};
      if (!ReadCommonX86Form(at.address, AsBytes(code), arch->word_size)) continue;
      ++common;
      ASSERT_TRUE(quick->Decode(at, AsBytes(code)) == reference->Decode(at, AsBytes(code)))
          << arch->name << " " << absl::BytesToHexString(code) << " "
          << reference->Disassemble(at, AsBytes(code));
    }
    EXPECT_GT(common, 40'000) << arch->name;
  }
}

}  // namespace
}  // namespace truestack
