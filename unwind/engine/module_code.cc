#include "unwind/engine/module_code.h"

#include "unwind/engine/cfi/interpreter.h"
#include "unwind/engine/code/program_entry.h"
#include "unwind/engine/code/return_search.h"
#include "unwind/engine/signal_rule.h"
#include "unwind/engine/table_links.h"

namespace truestack {
namespace {

// A cold part has a table and a name of its own, but is entered with its function's frame.
bool IsRuleAtEntry(const Architecture& arch, const Rule& rule) {
  return !rule.stop && !rule.cfa_is_expression && rule.cfa_register == arch.sp &&
         rule.cfa_offset == CfaAtEntry(arch).offset && rule.saved.empty();
}

}  // namespace

ModuleCode::ModuleCode(const Module& module, Decoder* decoder, MethodSet methods)
    : module_(module),
      file_(*module.file()),
      arch_(*file_.arch()),
      methods_(methods),
      eh_frame_(FdeIndex::OfEhFrame(file_)) {
  if (decoder != nullptr) code_.emplace(file_, *decoder);
}

std::optional<Fde> ModuleCode::FindFde(uint64_t address) {
  if (std::optional<Fde> fde = eh_frame_.Find(address)) return fde;
  if (!debug_frame_) debug_frame_ = FdeIndex::OfDebugFrame(file_);
  return debug_frame_->Find(address);
}

Rule ModuleCode::TableRuleAt(uint64_t address) {
  if (const std::optional<Fde> fde = FindFde(address)) return CompileCfi(*fde, address);
  return Rule::Stopping(IsProgramEntry(address) ? Stop::kOutermost : Stop::kNoRule);
}

Rule ModuleCode::RuleAt(const CodePoint& point) {
  Rule table = TableRuleAt(point.instruction());
  if (table.stop == Stop::kOutermost) return table;
  if (!methods_.Has(Method::kCfi)) table = Rule::Stopping(Stop::kNoRule);
  if (table.is_signal_frame) return table;
  if (std::optional<Rule> signal = SignalRuleAt(file_, point.at.address)) {
    return methods_.Has(Method::kSignal) ? *signal : Rule::Stopping(Stop::kNoRule);
  }
  return table.stop == Stop::kNoRule && methods_.Has(Method::kCode) && code_ ? CodeRuleAt(point)
                                                                             : table;
}

Rule ModuleCode::CodeRuleAt(const CodePoint& point) {
  if (const FunctionAnalysis::Row* row = RowAt(point.instruction());
      row != nullptr && !row->rule.stop)
    return row->rule;
  if (!arch_.has_thumb() || point.is_return_address)
    return SearchForReturn(*code_, point.at, point.is_return_address);
  return Rule::Stopping(Stop::kNoRule);
}

FrameLinks ModuleCode::LinksAt(const CodePoint& point) {
  const uint64_t address = point.instruction();
  const Rule table = TableRuleAt(address);
  const FrameLinks links = LinksOfRule(arch_, table);
  // Where there is a link register, tables may lag behind an epilogue's loads.
  const bool decisive =
      links.frame_pointer != FrameLinks::kUnknown && (point.is_return_address || !arch_.has_lr());
  if (decisive || links.is_outermost || table.stop == Stop::kSwitchingStacks || !code_)
    return links;
  if (const FunctionAnalysis::Row* row = RowAt(address)) return row->links;
  return table.stop ? LinksOfRule(arch_, CodeRuleAt(point)) : links;
}

std::optional<FunctionBounds> ModuleCode::BoundsAround(uint64_t address) {
  const std::optional<Fde> fde = FindFde(address);
  if (fde && !IsRuleAtEntry(arch_, CompileCfi(*fde, fde->start))) return std::nullopt;
  if (fde && !arch_.has_thumb()) return FunctionBounds{{fde->start}, fde->end};
  const FunctionSymbol* symbol = module_.symbols().Find(address);
  if (symbol == nullptr || symbol->is_label || symbol->name.find(".cold") != std::string_view::npos)
    return std::nullopt;
  return FunctionBounds{{symbol->start, symbol->thumb}, symbol->end};
}

const FunctionAnalysis& ModuleCode::Analyze(const FunctionBounds& bounds) {
  const std::pair key(bounds.entry, bounds.end);
  if (const auto found = functions_.find(key); found != functions_.end()) return found->second;
  // Many states are tried at one address.
  std::optional<std::pair<uint64_t, Rule>> last;
  const auto agrees_with_table = [&](uint64_t address,
                                     const AbstractState& state) -> std::optional<bool> {
    if (!last || last->first != address) {
      const std::optional<Fde> fde = FindFde(address);
      last.emplace(address, fde ? CompileCfi(*fde, address) : Rule::Stopping(Stop::kNoRule));
    }
    const Rule& rule = last->second;
    if (rule.stop || rule.cfa_is_expression) return std::nullopt;
    return state[rule.cfa_register].Plus(rule.cfa_offset) == CfaAtEntry(arch_);
  };
  return functions_.try_emplace(key, arch_, FollowFunction(*code_, bounds, agrees_with_table))
      .first->second;
}

const FunctionAnalysis::Row* ModuleCode::RowAt(uint64_t address) {
  const std::optional<FunctionBounds> bounds = BoundsAround(address);
  return bounds ? Analyze(*bounds).Find(address) : nullptr;
}

bool ModuleCode::IsProgramEntry(uint64_t address) {
  if (!entry_end_) entry_end_ = code_ ? EndOfProgramEntry(*code_) : 0;
  return address >= (file_.entry() & arch_.code_address_mask) && address < *entry_end_;
}

std::optional<ModuleCode::Callee> ModuleCode::CalleeBefore(CodeAddress return_address) {
  const std::optional<DecodedInstruction> call =
      code_ ? code_->CallBefore(return_address) : std::nullopt;
  if (!call || call->targets.empty() || code_->IsInPlt(call->targets[0].address))
    return std::nullopt;
  const std::optional<FunctionBounds> bounds = BoundsAround(call->targets[0].address);
  if (!bounds || bounds->entry != call->targets[0]) return std::nullopt;
  return Callee{bounds->entry.address, &Analyze(*bounds)};
}

}  // namespace truestack
