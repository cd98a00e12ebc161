#include <gtest/gtest.h>

#include "unwind/arch/test_effects.h"
#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

std::string Arm(uint32_t word) { return Effects(Armv7(), ByteWriter().U32(word).bytes()); }
std::string Thumb(std::string_view code) { return Effects(Armv7(), AsBytes(code), true); }

TEST(Decoder, Armv7) {
  EXPECT_EQ(Arm(0xe92d4010), "store 4 13 -8; store 14 13 -4; add 13 13 -8; ");  // push {r4, lr}
  EXPECT_EQ(Arm(0xe49df004), "load 15 13 0; add 13 13 4; return");              // pop {pc}
  EXPECT_EQ(Arm(0xe89da800),
            "load 11 13 0; load 15 13 8; load 13 13 4; return");        // ldm sp, {fp, sp, pc}
  EXPECT_EQ(Arm(0xfa000000), "call 1008t");                             // blx .+8
  EXPECT_EQ(Thumb("\x2d\xed\x04\x8b"), "add 13 13 -16; ");              // vpush {d8-d9}
  EXPECT_EQ(Thumb("\x5d\xf8\x04\xeb"), "load 14 13 0; add 13 13 4; ");  // ldr lr, [sp], #4
  EXPECT_EQ(Thumb("\x18\x47\x00\x00"sv), "add 15 3 0; indirect");       // bx r3
  EXPECT_EQ(Thumb("\xdf\xe8\x00\xf0\x02\x03\x05\x00"sv), "jump 1008t 100at 100et");  // tbb [pc, r0]
}

}  // namespace
}  // namespace truestack
