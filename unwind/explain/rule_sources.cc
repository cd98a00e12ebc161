#include "unwind/explain/rule_sources.h"

namespace truestack {

std::string_view RuleSources::TableAt(const Frame& frame) {
  const auto [entry, is_new] = found_.try_emplace({frame.module, frame.instruction_offset()});
  if (is_new) entry->second = FindTable(frame);
  return entry->second;
}

std::string_view RuleSources::FindTable(const Frame& frame) {
  const ElfFile* file = frame.module == nullptr ? nullptr : frame.module->file();
  if (file == nullptr || file->arch() == nullptr) return "";
  const std::optional<uint64_t> address = file->AddressOfOffset(frame.instruction_offset());
  if (!address) return "";
  ModuleTables& tables = tables_.try_emplace(frame.module, *frame.module).first->second;
  if (const std::optional<Fde> fde = tables.FindFde(*address))
    return fde->section->is_eh_frame ? ".eh_frame" : ".debug_frame";
  return tables.ExidxRuleAt(*address).stop == Stop::kNoRule ? "" : ".ARM.exidx";
}

std::string RuleSources::Describe(const Frame& frame, const WalkStep& step) {
  if (step.rule == nullptr) return "the kernel's frame-pointer chain";
  if (step.links != nullptr && (step.caller || !step.reads.empty())) return "the frame pointer";
  const std::string table(TableAt(frame));
  if (step.rule->stop == Stop::kOutermost) return "the thread's entry";
  if (step.rule->stop) return table.empty() ? "no table" : table;
  if (step.rule->method == Method::kSignal) return "the kernel's signal frame";
  if (step.rule->method == Method::kExidx) return ".ARM.exidx";
  if (step.rule->method != Method::kCode) return table.empty() ? "call frame information" : table;
  return table.empty() ? "code analysis" : "code analysis, in place of " + table;
}

}  // namespace truestack
