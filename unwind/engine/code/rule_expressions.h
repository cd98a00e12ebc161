// DWARF expressions for a rule that is derived from code, where an offset from the CFA will not do.
#pragma once

#include <dwarf.h>

#include "unwind/engine/rule.h"
#include "unwind/io/byte_writer.h"

namespace truestack {

class RuleExpressions {
 public:
  // Adds `reg + offset`, or the word there. Returns the operand that names it in a rule.
  int32_t Add(int reg, int32_t offset, bool load) {
    ByteWriter expression;
    expression.U8(DW_OP_breg0 + reg).Sleb(offset);
    if (load) expression.U8(DW_OP_deref);
    const auto operand = static_cast<int32_t>(all_.bytes().size());
    all_.Uleb(expression.bytes().size()).Append(expression.bytes());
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

}  // namespace truestack
