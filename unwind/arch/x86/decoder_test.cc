#include <gtest/gtest.h>

#include "unwind/arch/test_effects.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

TEST(Decoder, X86) {
  EXPECT_EQ(Effects(X86_64(), AsBytes("\x55")), "store 6 7 -8; add 7 7 -8; ");          // push rbp
  EXPECT_EQ(Effects(X86_64(), AsBytes("\xc9")), "add 7 6 0; load 6 7 0; add 7 7 8; ");  // leave
  EXPECT_EQ(Effects(X86_64(), AsBytes("\x31\xed")), "clobbers 40");  // xor ebp, ebp
  EXPECT_EQ(Effects(I686(), AsBytes("\xc2\x04\x00"sv)), "load 8 4 0; add 4 4 8; return");  // ret 4
  EXPECT_EQ(Effects(I686(), AsBytes("\xe8\x00\x00\x00\x00\x55"sv)), "call 1005");
  EXPECT_EQ(Effects(I686(), AsBytes("\xe8\x00\x00\x00\x00\x5b"sv)),
            "store -1 4 -4; add 4 4 -4; ");  // call .+5
}

TEST(PltStubs, OfI686ReachSlotsAboveTwoGibibytes) {
  const ByteReader jump(AsBytes("\xff\x25\x0c\x30\x00\x90"sv));  // jmp *0x9000300c
  const std::optional<SlotJump> found = I686().match_plt_stub(jump, 0x90001010, 0x90003000);
  ASSERT_TRUE(found.has_value());
  EXPECT_EQ(found->slot, 0x9000300cU);
}

}  // namespace
}  // namespace truestack
