#include "unwind/engine/code/exit_rule.h"

#include "unwind/engine/code/rule_expressions.h"

namespace truestack {
namespace {

// An APCS frame holds the caller's SP itself, between the frame pointer and the return address.
bool LoadsApcsFrame(const Architecture& arch, Value return_address, Value cfa, Value fp) {
  const auto beside = [&](int offset) { return Value{cfa.base, true, cfa.offset + offset}; };
  return arch.has_thumb() && cfa.loaded && (cfa.base == arch.sp || cfa.base == arch.fp) &&
         fp == beside(-arch.word_size) && return_address == beside(arch.word_size);
}

}  // namespace

Rule RuleOfExit(const Architecture& arch, Value return_address, Value cfa,
                const AbstractState& state) {
  const bool is_apcs = LoadsApcsFrame(arch, return_address, cfa, state[arch.fp]);
  if ((cfa.loaded && !is_apcs) || cfa.base >= kMaxRegisters ||
      (cfa.base == arch.sp && cfa.offset < 0))
    return Rule::Stopping(Stop::kNoRule);

  RuleExpressions expressions;
  const auto locate = [&](Value value, int reg) -> Location {
    const auto column = static_cast<uint8_t>(reg);
    if (value.loaded && (value.base != arch.sp || value.offset >= 0)) {
      if (value.base == cfa.base && !is_apcs) {
        if (value.offset < cfa.offset) return {Location::kAtCfa, column, value.offset - cfa.offset};
      } else if ((value.base == arch.sp || value.base == arch.fp) &&
                 (is_apcs || value != return_address)) {
        // The frame is realigned, or holds the CFA.
        return {Location::kAtExpression, column, expressions.Add(value.base, value.offset, false)};
      }
    }
    if (value.base < kMaxRegisters && value == Value::Initial(value.base))
      return {Location::kInRegister, column, value.base};
    return {Location::kUndefined, column};
  };
  Rule rule = {.method = Method::kCode,
               .cfa_is_expression = is_apcs,
               .cfa_register = cfa.base,
               .cfa_offset = is_apcs ? expressions.Add(cfa.base, cfa.offset, true) : cfa.offset,
               .return_address = locate(return_address, arch.has_lr() ? arch.lr : arch.pc)};
  if (rule.return_address.kind == Location::kUndefined) return Rule::Stopping(Stop::kNoRule);
  for (int reg = 0; reg < kMaxRegisters; ++reg) {
    if ((arch.callee_saved & Bit(reg)) && state[reg] != Value::Initial(reg))
      rule.saved.push_back(locate(state[reg], reg));
  }
  expressions.GiveTo(rule);
  return rule;
}

}  // namespace truestack
