// What a fuzzer does with each rule that it gets: checks it, prints it and takes a step with it.
#pragma once

#include "unwind/engine/walk/apply_rule.h"
#include "unwind/explain/rule_text.h"
#include "unwind/io/fuzz_target.h"

namespace truestack {

// `stack` may be any bytes.
inline void TryRule(const Rule& rule, const Architecture& arch, Bytes stack) {
  constexpr uint64_t kSp = 0x100;
  RuleText(rule, arch);
  if (rule.candidates != nullptr) {
    for (const Rule& candidate : *rule.candidates) TryRule(candidate, arch, stack);
  }
  if (rule.stop) return;
  Require(rule.cfa_is_expression || rule.cfa_register < kMaxRegisters, "the CFA has a register");
  for (const Location& saved : rule.saved)
    Require(saved.reg < kMaxRegisters, "a saved register exists");
  Registers registers;
  for (int reg = 0; reg < kMaxRegisters; ++reg) registers.Set(reg, kSp + 8 * (reg ^ arch.sp));
  ApplyRule(rule, arch, StackDump(arch, kSp, stack), registers);
}

}  // namespace truestack
