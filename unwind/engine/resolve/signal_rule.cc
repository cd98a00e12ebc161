#include "unwind/engine/resolve/signal_rule.h"

#include <algorithm>
#include <vector>

#include "unwind/engine/rule_expressions.h"

namespace truestack {
namespace {

Rule RuleOf(const Architecture& arch, const SignalTrampoline& trampoline, int context) {
  Rule rule = {.method = Method::kSignal,
               .is_signal_frame = true,
               .cfa_register = static_cast<uint8_t>(arch.sp),
               .cfa_offset = context};
  int32_t offset = 0;
  for (const int reg : trampoline.saved) {
    const Location slot = {Location::kAtCfa, static_cast<uint8_t>(reg), offset};
    if (reg == arch.pc) {
      rule.return_address = slot;
    } else if (reg != kNoRegister) {
      rule.saved.push_back(slot);
    }
    offset += arch.word_size;
  }
  return rule;
}

}  // namespace

std::optional<Rule> SignalRuleAt(const ElfFile& file, uint64_t address) {
  const Architecture& arch = *file.arch();
  for (const SignalTrampoline& trampoline : arch.signal_trampolines) {
    for (const auto& [offset, context] : trampoline.instructions) {
      if (AsText(file.BytesAt(address - offset)).starts_with(trampoline.code))
        return RuleOf(arch, trampoline, context).Using(Evidence::kTrampoline);
    }
  }
  return std::nullopt;
}

std::optional<Rule> SignalPageRule(const Architecture& arch, uint64_t offset) {
  const auto rule_of = [&](const SignalTrampoline& trampoline, int context) {
    return RuleOf(arch, trampoline, context).Using(Evidence::kSignalPage);
  };
  std::vector<const SignalTrampoline*> anywhere;
  for (const SignalTrampoline& trampoline : arch.signal_trampolines) {
    if (!trampoline.page_offset && !trampoline.is_only_in_vdso) anywhere.push_back(&trampoline);
    for (const auto& [distance, context] : trampoline.instructions) {
      if (trampoline.page_offset == offset - distance) return rule_of(trampoline, context);
    }
  }
  const auto context_of = [](const SignalTrampoline* kind) {
    return kind->instructions[0].context;
  };
  if (anywhere.size() == 1) return rule_of(*anywhere[0], context_of(anywhere[0]));
  const auto is_marked = [](const SignalTrampoline* kind) { return kind->frame_mark.has_value(); };
  const auto marked = std::ranges::find_if(anywhere, is_marked);
  const auto other = std::ranges::find_if_not(anywhere, is_marked);
  if (marked == anywhere.end() || other == anywhere.end()) return std::nullopt;
  // CFA = ([SP] != mark) * (the other's offset - its own) + SP + its own
  ByteWriter cfa = RegisterPlus(arch.sp, 0);
  cfa.U8(DW_OP_deref).U8(DW_OP_consts).Sleb(*(*marked)->frame_mark).U8(DW_OP_ne);
  cfa.U8(DW_OP_consts).Sleb(context_of(*other) - context_of(*marked)).U8(DW_OP_mul);
  cfa.Append(RegisterPlus(arch.sp, context_of(*marked)).bytes()).U8(DW_OP_plus);
  Rule rule = rule_of(**marked, 0);
  SetCfaExpression(rule, cfa);
  return rule;
}

}  // namespace truestack
