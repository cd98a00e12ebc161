#include <gtest/gtest.h>

#include <vector>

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

TEST(Decoder, PushesAndPopsOfApx) {
  const auto effects = [](std::vector<uint8_t> code) { return Effects(X86_64(), code); };
  EXPECT_EQ(effects({0xd5, 0x08, 0x53}), "store 3 7 -8; add 7 7 -8; ");   // pushp %rbx
  EXPECT_EQ(effects({0xd5, 0x09, 0x57}), "store 15 7 -8; add 7 7 -8; ");  // pushp %r15
  EXPECT_EQ(effects({0xd5, 0x08, 0x5d}), "load 6 7 0; add 7 7 8; ");      // popp %rbp
  EXPECT_EQ(effects({0xd5, 0x10, 0x50}), "store -1 7 -8; add 7 7 -8; ");  // push %r16
  EXPECT_EQ(effects({0xd5, 0x11, 0x5f}), "add 7 7 8; ");                  // pop %r31
  EXPECT_EQ(effects({0x62, 0xd4, 0x04, 0x18, 0xff, 0xf6}),                // push2 %r14, %r15
            "store 15 7 -8; add 7 7 -8; store 14 7 -8; add 7 7 -8; ");
  EXPECT_EQ(effects({0x62, 0xf4, 0xe4, 0x18, 0x8f, 0xc5}),  // pop2p %rbp, %rbx
            "load 3 7 0; add 7 7 8; load 6 7 0; add 7 7 8; ");
  EXPECT_EQ(effects({0x62, 0xfc, 0x64, 0x18, 0xff, 0xf0}),  // push2 %r16, %rbx
            "store 3 7 -8; add 7 7 -8; store -1 7 -8; add 7 7 -8; ");
  EXPECT_EQ(effects({0x62, 0xf4, 0x04, 0x10, 0x8f, 0xc3}),  // pop2 %rbx, %r31
            "add 7 7 8; load 3 7 0; add 7 7 8; ");
  EXPECT_EQ(effects({0xd5, 0x48, 0x01, 0xc4}), "none");                    // add %r16, %rsp
  EXPECT_EQ(effects({0x62, 0xf4, 0xe4, 0x18, 0x83, 0xc0, 0x08}), "none");  // add $8, %rax, %rbx
  EXPECT_EQ(effects({0x62, 0xd4, 0x04, 0x18, 0xff}), "none");
  EXPECT_EQ(effects({0xd5, 0x08}), "none");
}

}  // namespace
}  // namespace truestack
