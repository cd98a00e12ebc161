#include "unwind/engine/resolve/signal_rule.h"

#include <vector>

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
  if (anywhere.size() != 1) return std::nullopt;
  return rule_of(*anywhere[0], anywhere[0]->instructions.front().context);
}

}  // namespace truestack
