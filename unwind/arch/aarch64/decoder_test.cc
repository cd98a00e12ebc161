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

}  // namespace
}  // namespace truestack
