#include "unwind/explain/rule_text.h"

#include <dwarf.h>
#include <gtest/gtest.h>

namespace truestack {
namespace {

TEST(RuleText, NamesRegistersAndSlots) {
  const Rule rule = {.cfa_register = 7,
                     .cfa_offset = 16,
                     .return_address = {Location::kAtCfa, 16, -8},
                     .saved = {{Location::kPushed, 6, -16}, {Location::kUndefined, 3}}};
  EXPECT_EQ(RuleText(rule, X86_64()), "cfa = sp+16, ra = [cfa-8], bp = [cfa-16], bx = undefined");
}

TEST(RuleText, ShowsBothCandidatesAndStops) {
  const Rule leaf = {.cfa_register = 31, .return_address = {Location::kInRegister, 30, 30}};
  EXPECT_EQ(RuleText(Rule::OneOf(leaf, leaf), Aarch64()),
            "either cfa = sp, ra = lr; or cfa = sp, ra = lr");
  EXPECT_EQ(RuleText(Rule::Stopping(Stop::kNoRule), Aarch64()), "none (no-rule)");
}

TEST(RuleText, TranslatesTheExpressionsThatItKnows) {
  const uint8_t expressions[] = {3, DW_OP_breg5, 0x7c, DW_OP_deref, 1, DW_OP_rot};
  const Rule rule = {.cfa_is_expression = true,
                     .return_address = {Location::kExpression, 8, 4},
                     .expressions = expressions};
  EXPECT_EQ(RuleText(rule, I686()), "cfa = [bp-4], ra = (a DWARF expression of 1 bytes)");
}

}  // namespace
}  // namespace truestack
