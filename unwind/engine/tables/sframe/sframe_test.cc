// Each section is as that version of binutils wrote it, for code at 0x1000.
#include "unwind/engine/tables/sframe/sframe.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/escaping.h"
#include "unwind/explain/rule_text.h"

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr uint64_t kCode = 0x1000;

// A function of 6 bytes with a frame pointer, and one with 1,000 bytes of locals.
constexpr const char* kOfBinutils240 =
    "e2de01010300f80002000000070000001b00000000000000220000000090ffff0600000000000000040000000006"
    "90ffff3b0100000e0000000300000001000308010510f0040410f005030800000308070023f0033a010308";
constexpr const char* kOfBinutils244 =
    "e2de02010300f80002000000070000001b00000000000000280000000090ffff0600000000000000040000000000"
    "00000690ffff3b0100000e0000000300000001000000000308010510f0040410f005030800000308070023f0033a"
    "010308";
constexpr const char* kOfBinutils247 =
    "e2de03050300f8000200000007000000250000000000000020000000e48fffffffffffff0600000000000000da8f"
    "ffffffffffff3b010000130000000400000000000308010510f0040410f0050308030001000000000308070023f0"
    "033a010308";
// A function with no caller, and one that realigns its stack. Only version 3 can say so.
constexpr const char* kFlexible =
    "e2de03050300f8000200000005000000220000000000000020000000e48fffffffffffff0100000000000000d58f"
    "ffffffffffff0b000000070000000100000000000004000001000004390805045100090a51000033000a0a33f800"
    "3300";
// paciasp; stp x29, x30, [sp, #-32]!; ret
constexpr const char* kOfAarch64 =
    "e2de0305020000000100000003000000100000000000000010000000e48fffffffffffff0c000000000000000300"
    "000000000300048300088720e8e0";
// stmg %r11, %r15, 88(%r15); aghi %r15, -160; br %r14
constexpr const char* kOfS390x =
    "dee20305040000000000000100000003000000120000000000000010ffffffffffff8fe40000000c000000000003"
    "000000000300060700d0b80a0714d0b8";

// Without the registers that SFrame never describes. Empty where there is no entry.
std::string RuleIn(std::string_view bytes, const char* arch_name, uint64_t offset) {
  const Architecture& arch = *ArchitectureNamed(arch_name);
  const auto table = MakeSframeTable(arch, {0x8000, AsBytes(bytes)});
  const std::optional<TableEntry> entry = table->Find(kCode + offset);
  if (!entry) return "";
  const Rule whole = entry->RuleAt(kCode + offset);
  Rule rule = whole;
  rule.saved.clear();
  for (const Location& saved : whole.saved) {
    if (saved.kind != Location::kUndefined) rule.saved.push_back(saved);
  }
  return RuleText(rule, arch);
}

std::vector<std::string> RulesAt(const char* hex, const char* arch,
                                 const std::vector<uint64_t>& offsets) {
  std::vector<std::string> rules;
  rules.reserve(offsets.size());
  for (const uint64_t at : offsets) rules.push_back(RuleIn(absl::HexStringToBytes(hex), arch, at));
  return rules;
}

TEST(Sframe, EveryVersionGivesTheSameRules) {
  for (const char* hex : {kOfBinutils240, kOfBinutils244, kOfBinutils247}) {
    EXPECT_THAT(RulesAt(hex, "x86_64", {0, 1, 4, 5, 13, 319, 320, 321}),
                ElementsAre("cfa = sp+8, ra = [cfa-8]", "cfa = sp+16, ra = [cfa-8], bp = [cfa-16]",
                            "cfa = bp+16, ra = [cfa-8], bp = [cfa-16]", "cfa = sp+8, ra = [cfa-8]",
                            "cfa = sp+1008, ra = [cfa-8]", "cfa = sp+1008, ra = [cfa-8]",
                            "cfa = sp+8, ra = [cfa-8]", ""));
  }
}

TEST(Sframe, AFrameMayHideAnyOtherRegister) {
  const std::string bytes = absl::HexStringToBytes(kOfBinutils247);
  const Architecture& arch = *ArchitectureNamed("x86_64");
  const auto table = MakeSframeTable(arch, {0x8000, AsBytes(bytes)});
  EXPECT_THAT(table->Find(kCode)->RuleAt(kCode).saved, IsEmpty());
  EXPECT_THAT(RuleText(table->Find(kCode)->RuleAt(kCode + 1), arch),
              testing::HasSubstr("bx = undefined"));
}

TEST(Sframe, FlexibleRowsAndAnOutermostFunction) {
  EXPECT_THAT(
      RulesAt(kFlexible, "x86_64", {0, 6, 10, 11}),
      ElementsAre("no caller", "cfa = r10, ra = [cfa-8]", "cfa = r10, ra = [cfa-8], bp = [bp]",
                  "cfa = [bp-8], ra = [cfa-8], bp = [bp]"));
}

TEST(Sframe, LinkRegisters) {
  EXPECT_THAT(RulesAt(kOfAarch64, "aarch64", {4, 8}),
              ElementsAre("cfa = sp, ra = lr", "cfa = sp+32, ra = [cfa-24], x29 = [cfa-32]"));
  EXPECT_THAT(RulesAt(kOfS390x, "s390x", {0, 10}),
              ElementsAre("cfa = r15, ra = r14", "cfa = r15+160, ra = [cfa+112], r11 = [cfa+88]"));
}

TEST(Sframe, AnotherVersionOrArchitectureHasNoEntries) {
  std::string bytes = absl::HexStringToBytes(kOfBinutils247);
  EXPECT_EQ(RuleIn(bytes, "aarch64", 0), "");
  bytes[2] = 4;
  EXPECT_EQ(RuleIn(bytes, "x86_64", 0), "");
}

TEST(Sframe, CutAtEveryLengthGivesTheRightRuleOrNone) {
  for (const char* hex : {kOfBinutils240, kOfBinutils244, kOfBinutils247, kFlexible}) {
    const std::string whole = absl::HexStringToBytes(hex);
    for (size_t size = 0; size < whole.size(); ++size) {
      for (const uint64_t at : {0, 4, 11, 320}) {
        EXPECT_THAT(
            RuleIn(whole.substr(0, size), "x86_64", at),
            testing::AnyOf(RuleIn(whole, "x86_64", at), "", testing::HasSubstr("bad-table")))
            << size;
      }
    }
  }
}

}  // namespace
}  // namespace truestack
