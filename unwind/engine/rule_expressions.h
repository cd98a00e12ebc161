// Writes DWARF expressions for a rule that comes from no table, where an offset will not do.
#pragma once

#include <dwarf.h>

#include "unwind/engine/rule.h"
#include "unwind/io/byte_writer.h"

namespace truestack {

// The value of `reg + offset`. More operations may follow.
inline ByteWriter RegisterPlus(int reg, int64_t offset) {
  ByteWriter expression;
  if (reg <= DW_OP_breg31 - DW_OP_breg0) {
    expression.U8(DW_OP_breg0 + reg);
  } else {
    expression.U8(DW_OP_bregx).Uleb(reg);
  }
  return expression.Sleb(offset);
}

class RuleExpressions {
 public:
  // Returns the operand that names it in a rule.
  int32_t Add(const ByteWriter& expression) {
    const auto operand = static_cast<int32_t>(all_.size());
    all_.Uleb(expression.size()).Append(expression.bytes());
    return operand;
  }

  void GiveTo(Rule& rule) const {
    if (all_.bytes().empty()) return;
    rule.own_expressions = std::make_shared<const std::string>(AsText(all_.bytes()));
    rule.expressions = AsBytes(*rule.own_expressions);
  }

 private:
  ByteWriter all_;
};

// For a rule that needs no other expression.
inline void SetCfaExpression(Rule& rule, const ByteWriter& expression) {
  RuleExpressions expressions;
  rule.cfa_is_expression = true;
  rule.cfa_offset = expressions.Add(expression);
  expressions.GiveTo(rule);
}

}  // namespace truestack
