#include <gtest/gtest.h>

#include "unwind/arch/test_effects.h"
#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

TEST(Decoder, Riscv64) {
  const auto effects = [](uint64_t code) {
    return Effects(*ArchitectureNamed("riscv64"), ByteWriter().U64(code).bytes());
  };
  EXPECT_EQ(effects(0x7171), "add 2 2 -176; ");       // c.addi16sp -176
  EXPECT_EQ(effects(0xf506), "store 1 2 168; ");      // c.sdsp ra, 168
  EXPECT_EQ(effects(0x70aa), "load 1 2 168; ");       // c.ldsp ra, 168
  EXPECT_EQ(effects(0x1900), "add 8 2 176; ");        // c.addi4spn s0, 176
  EXPECT_EQ(effects(0x72ed), "const 5 -1 -20480; ");  // c.lui t0, 0xffffb
  EXPECT_EQ(effects(0x9116), "add-reg 2 2 5; ");      // c.add sp, t0
  EXPECT_EQ(effects(0x8082), "add 32 1 0; return");   // c.jr ra
  EXPECT_EQ(effects(0x9782), "call");                 // c.jalr a5
  EXPECT_EQ(effects(0xbff5), "jump ffc");             // c.j .-4
  EXPECT_EQ(effects(0x2401), "clobbers 100");         // c.addiw s0, 0
  EXPECT_EQ(effects(0x0000), "trap");
  EXPECT_EQ(effects(0x5e113c23), "store 1 2 1528; ");                  // sd ra, 1528(sp)
  EXPECT_EQ(effects(0xffdff0ef), "call ffc");                          // jal .-4
  EXPECT_EQ(effects(0xff0080e7'00001097), "call 1ff0");                // auipc ra, 1; jalr -16(ra)
  EXPECT_EQ(effects(0x000e0367), "add 32 28 0; indirectclobbers 40");  // jalr t1, t3
  EXPECT_EQ(effects(0xe2000453), "clobbers 100");                      // fmv.x.d s0, ft0
  EXPECT_EQ(effects(0xf2000453), "");                                  // fmv.d.x fs0, zero
}

}  // namespace
}  // namespace truestack
