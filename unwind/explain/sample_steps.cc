#include "unwind/explain/sample_steps.h"

#include "unwind/explain/rule_text.h"

namespace truestack {
namespace {

std::string LinksText(const FrameLinks& links) {
  if (links.is_outermost) return "no caller";
  const std::string lr = links.return_address_in_lr ? "the return address is in LR; " : "";
  switch (links.frame_pointer) {
    case FrameLinks::kOwnRecord:
      return "the frame pointer is at this function's record";
    case FrameLinks::kInherited:
      return lr + "the frame pointer is still the caller's";
    case FrameLinks::kOtherUse:
      return lr + "the frame pointer holds something else";
    case FrameLinks::kUnknown:
      break;
  }
  return lr + "what the frame pointer holds is unknown";
}

uint64_t RegistersUsed(const WalkStep& step, const Architecture& arch) {
  uint64_t mask = Bit(arch.sp);
  const auto add = [&](int64_t reg) { mask |= reg >= 0 && reg < kMaxRegisters ? Bit(reg) : 0; };
  if (step.links != nullptr) {
    add(arch.fp);
    add(arch.lr);
  }
  if (const Rule* rule = step.rule; rule != nullptr && !rule->stop) {
    add(rule->cfa_is_expression ? arch.fp : rule->cfa_register);
    if (rule->return_address.kind == Location::kInRegister) add(rule->return_address.operand);
  }
  return mask;
}

ExplainedStep ExplainStep(const WalkStep& step, const Architecture& arch) {
  ExplainedStep explained = {.evidence = step.evidence.Names(), .reads = step.reads};
  if (step.rule != nullptr) explained.rule = RuleText(*step.rule, arch);
  if (step.links != nullptr)
    explained.rule += (step.rule == nullptr ? "" : "; ") + LinksText(*step.links);
  const uint64_t used = RegistersUsed(step, arch);
  for (int reg = 0; reg < kMaxRegisters; ++reg) {
    if ((used & Bit(reg)) != 0 && step.registers.Has(reg))
      explained.registers.emplace_back(RegisterName(reg, arch), step.registers[reg]);
  }
  return explained;
}

}  // namespace

std::string_view RuleSources::TableAt(const Frame& frame) {
  const auto [entry, is_new] = found_.try_emplace({frame.module, frame.instruction_offset()});
  if (is_new) entry->second = FindTable(frame);
  return entry->second;
}

std::string_view RuleSources::FindTable(const Frame& frame, std::optional<Method> method) {
  const ElfFile* file = frame.module == nullptr ? nullptr : frame.module->file();
  if (file == nullptr || file->arch() == nullptr) return "";
  const std::optional<uint64_t> address = file->AddressOfOffset(frame.instruction_offset());
  if (!address) return "";
  ModuleTables& tables = tables_.try_emplace(frame.module, *frame.module).first->second;
  for (const auto& table : tables.all()) {
    if (method && method != table->method()) continue;
    const std::optional<TableEntry> entry = table->Find(*address);
    if (entry && entry->RuleAt(*address).stop != Stop::kNoRule) return entry->section;
  }
  return "";
}

std::string RuleSources::Describe(const Frame& frame, const WalkStep& step) {
  if (step.rule == nullptr) return "the kernel's frame-pointer chain";
  if (step.links != nullptr && (step.caller || !step.reads.empty())) return "the frame pointer";
  const std::string table(TableAt(frame));
  if (step.rule->stop == Stop::kOutermost) return "the thread's entry";
  if (step.rule->stop) return table.empty() ? "no table" : table;
  if (step.rule->method == Method::kSignal) return "the kernel's signal frame";
  if (step.rule->method != Method::kCode) return std::string(FindTable(frame, step.rule->method));
  return table.empty() ? "code analysis" : "code analysis, in place of " + table;
}

ExplainedSample ExplainSteps(const UnwoundSample& sample, std::span<const WalkStep> steps,
                             Symbolizer& symbolizer, RuleSources& sources) {
  const std::vector<Frame>& frames = sample.stack.frames;
  ExplainedSample explained = {.pid = sample.record.pid,
                               .tid = sample.record.tid,
                               .time = sample.record.time,
                               .comm = std::string(sample.task.name),
                               .stack_bytes = sample.sample.stack.size(),
                               .stop = sample.stack.stop};
  for (const Frame& frame : frames) {
    explained.frames.push_back({frame, symbolizer.Describe(sample.LocationOf(frame))});
    explained.frames.back().frame.module = nullptr;
  }
  for (const WalkStep& step : steps) {
    const Architecture& arch = *sample.task.arch;
    if (&step == steps.data() && step.registers.Has(arch.sp))
      explained.sp = step.registers[arch.sp];
    ExplainedStep& told = explained.frames[step.frame].step.emplace(ExplainStep(step, arch));
    const bool took_lr =
        step.frame + 1 < frames.size() && frames[step.frame + 1].method == Method::kLinkRegister;
    told.source = took_lr ? "the link register" : sources.Describe(frames[step.frame], step);
    if (step.caller && step.frame + 1 == frames.size())
      told.refused_caller = (*step.caller)[arch.pc];
  }
  return explained;
}

}  // namespace truestack
