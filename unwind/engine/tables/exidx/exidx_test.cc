#include "unwind/engine/tables/exidx/exidx.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace truestack {
namespace {

using testing::ElementsAre;

Rule Compile(const std::vector<uint8_t>& opcodes) { return CompileUnwindOpcodes(opcodes); }

Location Slot(uint8_t reg, int32_t offset) { return {Location::kAtCfa, reg, offset}; }

TEST(Exidx, PopsLocalsThenRegisters) {
  const Rule rule = Compile({0x02, 0xa9, 0xb0});  // vsp += 12; pop {r4, r5, lr}
  EXPECT_EQ(rule.cfa_register, 13);
  EXPECT_EQ(rule.cfa_offset, 24);
  EXPECT_EQ(rule.return_address, Slot(14, -4));
  EXPECT_THAT(rule.saved, ElementsAre(Slot(4, -12), Slot(5, -8)));
}

TEST(Exidx, StartsFromAFramePointer) {
  const Rule rule = Compile({0x97, 0x40, 0x84, 0x08});  // vsp = r7; vsp -= 4; pop {r7, lr}
  EXPECT_EQ(rule.cfa_register, 7);
  EXPECT_EQ(rule.cfa_offset, 4);
  EXPECT_THAT(rule.saved, ElementsAre(Slot(7, -8)));
}

TEST(Exidx, CountsLargeFramesVectorsAndSpilledArguments) {
  // vsp += 0x204 + 4; pop {d8-d9}; pop {lr}; pop {r2, r3}
  const Rule rule = Compile({0xb2, 0x01, 0xc9, 0x81, 0x84, 0x00, 0xb1, 0x0c});
  EXPECT_EQ(rule.cfa_offset, 0x208 + 16 + 4 + 8);
  EXPECT_EQ(rule.return_address, Slot(14, -12));
}

TEST(Exidx, LeavesALeafsReturnAddressInLr) {
  EXPECT_EQ(Compile({0xb0}).return_address, (Location{Location::kInRegister, 14, 14}));
}

TEST(Exidx, GivesNoRuleForWhatItCannotFollow) {
  for (const std::vector<uint8_t>& opcodes : std::vector<std::vector<uint8_t>>{
           {0x80, 0x00}, {0x84}, {0xb1, 0x10}, {0x9d}, {0xff}, {0x82, 0x00}}) {
    EXPECT_EQ(Compile(opcodes).stop, Stop::kNoRule) << int{opcodes[0]};
  }
}

}  // namespace
}  // namespace truestack
