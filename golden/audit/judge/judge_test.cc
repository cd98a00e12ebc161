#include "golden/audit/judge/judge.h"

#include <gtest/gtest.h>

#include <map>

namespace truestack::audit {
namespace {

constexpr int kBx = 3;
constexpr int kSp = 7;

// On x86_64, after `push %rbx; mov $5, %ebx`.
struct PushedFrame final : ObservedFrame {
  PushedFrame() : ObservedFrame(*ArchitectureNamed("x86_64")) {
    cfa = callers_sp = 0x1010;
    return_address = 0x400;
  }

  static std::optional<Contents> In(const std::map<uint64_t, uint64_t>& values, uint64_t key) {
    return values.contains(key) ? std::optional(Contents{values.at(key)}) : std::nullopt;
  }
  std::optional<Contents> Now(int number) const override { return In(registers, number); }
  std::optional<Contents> OfCaller(int number) const override { return In({{kBx, 77}}, number); }
  std::optional<Contents> Load(uint64_t address, int /*size*/) const override {
    return In(memory, address);
  }

  std::map<uint64_t, uint64_t> registers = {{kBx, 5}, {kSp, 0x1000}};
  std::map<uint64_t, uint64_t> memory = {{0x1000, 77}, {0x1008, 0x400}, {0xff8, 1}};
  const int bx_item = kept.ItemOf(kBx);
};

TableRow RowWith(int32_t cfa_offset, int32_t slot_of_bx) {
  return {.rule = {.cfa_register = kSp,
                   .cfa_offset = cfa_offset,
                   .return_address = {Location::kAtCfa, 0, -8},
                   .saved = {{Location::kAtCfa, kBx, slot_of_bx}}}};
}

TEST(Judge, FindsOnlyTheItemThatIsWrong) {
  const PushedFrame frame;
  EXPECT_EQ(Judge(RowWith(16, -16), frame).wrong, 0U);
  EXPECT_EQ(Judge(RowWith(8, -16), frame).wrong, Bit(kCfaItem));
  EXPECT_EQ(Judge(RowWith(16, -24), frame).wrong, Bit(frame.bx_item));
}

TEST(Judge, SaysWhereAnItemIs) {
  const PushedFrame frame;
  EXPECT_EQ(Locate(RowWith(8, -16), kCfaItem, frame), (Location{Location::kCfaPlus, kSp, 16}));
  EXPECT_EQ(Locate(RowWith(16, -24), frame.bx_item, frame), (Location{Location::kAtCfa, kBx, -16}));
}

TEST(Judge, HoldsNothingAgainstATableThatAFrameDoesNotKnow) {
  PushedFrame frame;
  frame.memory.erase(0x1008);
  const Judgement judgement = Judge(RowWith(16, -16), frame);
  EXPECT_EQ(judgement.wrong, 0U);
  EXPECT_EQ(judgement.unknown & kFrameItems, Bit(kReturnItem));
  EXPECT_EQ(judgement.lacking_address, 0x1008U);
  EXPECT_EQ(Judge(RowWith(24, -16), frame).wrong, Bit(kCfaItem));
}

TEST(Judge, TrustsASlotOnlyDownToTheEndOfTheRedZone) {
  PushedFrame frame;
  frame.memory[0x1000 - 128] = frame.memory[0x1000 - 136] = 77;
  EXPECT_EQ(Judge(RowWith(16, -16 - 128), frame).wrong, 0U);
  EXPECT_EQ(Judge(RowWith(16, -16 - 136), frame).below_sp, Bit(frame.bx_item));
}

}  // namespace
}  // namespace truestack::audit
