#include <gtest/gtest.h>

#include "unwind/arch/test_effects.h"
#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

std::string A64(uint32_t word) { return Effects(Aarch64(), ByteWriter().U32(word).bytes()); }

TEST(Decoder, Aarch64) {
  EXPECT_EQ(A64(0xa9bf7bfd),
            "store 29 31 -16; store 30 31 -8; add 31 31 -16; ");  // stp x29, x30, [sp, #-16]!
  EXPECT_EQ(A64(0xa8c17bfd),
            "load 29 31 0; load 30 31 8; add 31 31 16; ");  // ldp x29, x30, [sp], #16
  EXPECT_EQ(A64(0x910003fd), "add 29 31 0; ");              // mov x29, sp
  EXPECT_EQ(A64(0xcb2c63ff), "sub-reg 31 31 12; ");         // sub sp, sp, x12
  EXPECT_EQ(A64(0x97ffffff), "call ffc");                   // bl .-4
  EXPECT_EQ(A64(0xd65f0bff), "add 32 30 0; return");        // retaa
  EXPECT_EQ(A64(0xd503233f), "");                           // paciasp
  EXPECT_EQ(A64(0xeb0103df), "");                           // cmp x30, x1
  EXPECT_EQ(A64(0xf820003e), "clobbers 40000000");          // ldadd x0, x30, [x1]
  EXPECT_EQ(A64(0x9e66001d), "clobbers 20000000");          // fmov x29, d0
  EXPECT_EQ(A64(0x9e67001d), "");                           // fmov d29, x0
  EXPECT_EQ(A64(0x043f57ff), "clobbers 80000000");          // addvl sp, sp, #-1
}

TEST(Decoder, NewerAarch64) {
  EXPECT_EQ(A64(0xd50324ff), "");                     // pacm
  EXPECT_EQ(A64(0xdac1a3fe), "");                     // paciasppc
  EXPECT_EQ(A64(0xf380003f), "");                     // autiasppc .-4
  EXPECT_EQ(A64(0x5500003f), "add 32 30 0; return");  // retaasppc .-4
  EXPECT_EQ(A64(0x5520003f), "add 32 30 0; return");  // retabsppc .-4
  EXPECT_EQ(A64(0xd65f0be1), "add 32 30 0; return");  // retaasppcr x1
  EXPECT_EQ(A64(0xd92027ff), "add 31 31 32; ");       // stg sp, [sp], #32
  EXPECT_EQ(A64(0x69bf87e0), "add 31 31 -16; ");      // stgp x0, x1, [sp, #-16]!
  EXPECT_EQ(A64(0x191406b3), "clobbers 380000");      // cpyfp [x19]!, [x20]!, x21!
  EXPECT_EQ(A64(0xd95e0bfd), "clobbers e0000000");    // ldiapp x29, x30, [sp], #16
  EXPECT_EQ(A64(0x918103ff), "clobbers 80000000");    // addg sp, sp, #16, #0
  EXPECT_EQ(A64(0x043f5fff), "clobbers 80000000");    // addsvl sp, sp, #-1
  EXPECT_EQ(A64(0xc00800ff), "");                     // zero {za}
  EXPECT_EQ(A64(0x00000000), "trap");                 // udf #0
  for (const uint32_t unallocated : {0x00010000, 0x02000000, 0x06000000, 0x55000000, 0x56000000})
    EXPECT_EQ(A64(unallocated), "none") << std::hex << unallocated;
}

TEST(Decoder, SigningWithThePc) {
  const auto after = [](uint32_t word) {
    return Aarch64().signing_after(ByteReader(ByteWriter().U32(word).bytes()));
  };
  EXPECT_EQ(after(0xdac1a3fe), Signing::kKeyA);  // paciasppc
  EXPECT_EQ(after(0xdac187fe), Signing::kKeyB);  // pacnbibsppc
  EXPECT_EQ(after(0xf3a0003f), Signing::kNone);  // autibsppc .-4
  EXPECT_EQ(after(0xdac1903e), Signing::kNone);  // autiasppcr x1
  EXPECT_EQ(after(0xd50324ff), std::nullopt);    // pacm
  EXPECT_EQ(after(0xdac18bfe), std::nullopt);    // pacia171615
}

}  // namespace
}  // namespace truestack
