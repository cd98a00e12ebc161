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

std::string Rv(uint32_t code) {
  return Effects(*ArchitectureNamed("riscv64"), ByteWriter().U64(code).bytes());
}

TEST(Decoder, Rva23) {
  EXPECT_EQ(Rv(0x8140), "clobbers 100");      // c.lbu s0, 1(a0)
  EXPECT_EQ(Rv(0x8520), "clobbers 100");      // c.lhu s0, 2(a0)
  EXPECT_EQ(Rv(0x8560), "clobbers 100");      // c.lh s0, 2(a0)
  EXPECT_EQ(Rv(0x8940), "");                  // c.sb s0, 1(a0)
  EXPECT_EQ(Rv(0x8d20), "");                  // c.sh s0, 2(a0)
  EXPECT_EQ(Rv(0x9c61), "clobbers 100");      // c.zext.b s0
  EXPECT_EQ(Rv(0x9c49), "clobbers 100");      // c.mul s0, a0
  EXPECT_EQ(Rv(0x6081), "");                  // c.sspush ra
  EXPECT_EQ(Rv(0x6281), "");                  // c.sspopchk t0
  EXPECT_EQ(Rv(0xcdc0c073), "");              // sspopchk ra
  EXPECT_EQ(Rv(0xcdc04473), "clobbers 100");  // ssrdp s0
  EXPECT_EQ(Rv(0x82b54473), "clobbers 100");  // mop.rr.0 s0, a0, a1
  EXPECT_EQ(Rv(0x00000017), "");              // lpad 0
  EXPECT_EQ(Rv(0x00d00073), "");              // wrs.nto
  EXPECT_EQ(Rv(0xa643a477), "");              // vaesz.vs v8, v4
  EXPECT_EQ(Rv(0x2925442f), "clobbers 300");  // amocas.q s0, s2, (a0)
  EXPECT_EQ(Rv(0x0312), "shift 6 6 4; ");     // c.slli t1, 4
  EXPECT_EQ(Rv(0xc0001073), "trap");          // unimp
  EXPECT_EQ(Rv(0x9002), "trap");              // c.ebreak
}

TEST(Decoder, ReservedAndVendorsEncodingsAreUnknownOnRiscv64) {
  for (const uint32_t code : {0x0004, 0x8d60, 0x9000, 0x6401, 0x6101, 0x0b, 0x2b, 0x5b, 0x7b, 0x1f})
    EXPECT_EQ(Rv(code), "none") << std::hex << code;
}

}  // namespace
}  // namespace truestack
