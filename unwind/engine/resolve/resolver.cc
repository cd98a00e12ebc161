#include "unwind/engine/resolve/resolver.h"

#include <algorithm>

#include "unwind/engine/code/frameless_path.h"
#include "unwind/engine/code/landing.h"
#include "unwind/engine/code/program_entry.h"
#include "unwind/engine/code/thread_entry.h"
#include "unwind/engine/resolve/code_patterns.h"
#include "unwind/engine/resolve/signal_rule.h"
#include "unwind/engine/resolve/table_links.h"
#include "unwind/engine/resolve/table_repair.h"

namespace truestack {
namespace {

bool ReturnsByLr(const Architecture& arch, const Rule& rule) {
  return !rule.stop && rule.return_address.kind == Location::kInRegister &&
         rule.return_address.operand == arch.lr;
}

// longjmp and setcontext may load LR from a buffer and not tell the table. They do so at once, or
// just before they load SP.
bool HasLostLr(const CodeReader& code, ModuleFunctions& functions, uint64_t address) {
  const FunctionAnalysis::Row* row = functions.PrologueRowAt(address);
  if (row == nullptr && !code.arch().has_thumb()) {
    const std::optional<DecodedInstruction> next = code.Decode({address});
    const auto loads_sp = [&](const Operation& operation) {
      return operation.kind == Operation::kLoad && operation.reg == code.arch().sp;
    };
    if (next && std::ranges::any_of(next->operations, loads_sp)) row = functions.RowAt(address);
  }
  return row != nullptr && row->rule.stop && !row->links.return_address_in_lr;
}

}  // namespace

ModuleCode::Analysis::Analysis(const Module& module, Decoder& decoder, ModuleTables& tables)
    : code(*module.file(), decoder),
      callees(code),
      functions(module, callees, tables),
      rules(module, callees, functions),
      end_of_program_entry(EndOfProgramEntry(code)) {}

ModuleCode::ModuleCode(const Module& module, Decoder* decoder, MethodSet methods)
    : module_(module),
      file_(*module.file()),
      arch_(*file_.arch()),
      methods_(methods),
      tables_(module) {
  if (decoder != nullptr) analysis_.emplace(module, *decoder, tables_);
}

bool ModuleCode::IsProgramEntry(uint64_t address) const {
  return address >= (file_.entry() & arch_.code_address_mask) &&
         address < (analysis_ ? analysis_->end_of_program_entry : EndOfLoaderEntry(file_));
}

// On x86 a wrong rule nearly always gives a word that is no return address, and the walk is then
// made again with checked rules. So only epilogues, where it may give a live one, are checked
// in advance. LR looks right even when SP is not, so there every sampled PC is.
bool ModuleCode::TableMayLag(const Rule& table, uint64_t address) const {
  if (table.stop) return table.stop != Stop::kSwitchingStacks;
  if (arch_.has_lr()) return true;
  const std::optional<DecodedInstruction> instruction = analysis_->code.Decode({address});
  return instruction && std::any_of(instruction->operations.begin(), instruction->operations.end(),
                                    [&](const Operation& operation) {
                                      return operation.kind == Operation::kAdd &&
                                             operation.reg == arch_.sp && operation.offset >= 0;
                                    });
}

Rule ModuleCode::MendedCfiRuleAt(const CodePoint& point) {
  const std::optional<Fde> fde = tables_.FindFde(point.instruction());
  if (!fde) return Rule::Stopping(Stop::kNoRule);
  // Start-up code keeps small helpers after its end, inside a table that says there is no caller.
  const uint64_t entry_end = analysis_->end_of_program_entry;
  if (fde->start < entry_end && entry_end <= point.instruction())
    return Rule::Stopping(Stop::kNoRule);
  Rule rule = CompileMendedCfi(analysis_->code, *fde, point.instruction());
  if (rule.enters_handlers && MayBeLanding(analysis_->callees, point.at, fde->end))
    rule.MarkOverwritten();
  return rule;
}

Rule ModuleCode::WithLagRepaired(const Rule& table, const CodePoint& point) {
  // A table that has yet to mention a frame may be late, and the word at SP a stale return address.
  if (!arch_.has_lr() && !table.stop && table.cfa_register == arch_.sp &&
      table.cfa_offset == arch_.word_size) {
    const std::optional<Fde> fde = tables_.FindFde(point.instruction());
    if (fde && !point.is_return_address &&
        IsSurelyFrameless(analysis_->code, fde->start, point.at.address)) {
      return table;
    }
    const FunctionAnalysis::Row* row = analysis_->functions.PrologueRowAt(point.instruction());
    if (row == nullptr && tables_.IsSilentAt(point.instruction()))
      row = analysis_->functions.RowAt(point.instruction());
    if (row != nullptr) return Repair(arch_, table, row->rule);
  }
  if (point.is_return_address || table.stop == Stop::kNoRule ||
      !TableMayLag(table, point.at.address))
    return table;
  if (ReturnsByLr(arch_, table) &&
      HasLostLr(analysis_->code, analysis_->functions, point.at.address))
    return Rule::Stopping(Stop::kSwitchingStacks);
  return Repair(arch_, table, analysis_->rules.CertainRuleAt(point.at.address));
}

Rule ModuleCode::RuleAt(const CodePoint& point) {
  const uint64_t address = point.instruction();
  if (IsProgramEntry(address)) return Rule::Stopping(Stop::kOutermost);
  // Where tables are only evidence, a false claim that there is no caller must not end the walk.
  const bool mends_table = UsesCode() || (analysis_ && !methods_.Has(Method::kCfi));
  Rule table = mends_table ? MendedCfiRuleAt(point) : tables_.CfiRuleAt(address);
  if (!methods_.Has(Method::kCfi) && table.stop != Stop::kOutermost)
    table = Rule::Stopping(Stop::kNoRule);
  // A vDSO may mark its trampoline as a signal frame, and say no more.
  if (table.is_signal_frame && !table.saved.empty()) return table;
  if (std::optional<Rule> signal = SignalRuleAt(file_, point.at.address)) {
    return methods_.Has(Method::kSignal) ? *signal : Rule::Stopping(Stop::kNoRule);
  }

  // It holds only at calls, but with no code to read there is nothing better.
  const bool exidx_applies = point.is_return_address || !analysis_;
  if (table.stop == Stop::kNoRule && exidx_applies && methods_.Has(Method::kExidx)) {
    table = tables_.ExidxRuleAt(address);
    // An entry has no end, and not every linker marks where code without one starts.
    if (UsesCode() && !table.stop)
      table = Repair(arch_, table, analysis_->rules.RuleAfterCall(point));
  }
  if (!analysis_ && table.stop == Stop::kNoRule && methods_.Has(Method::kCode))
    return PltRuleAt(file_, address);
  if (!UsesCode()) return table;
  // A call overwrites LR, whatever the table says.
  if (table.stop == Stop::kNoRule || (point.is_return_address && ReturnsByLr(arch_, table)))
    return analysis_->rules.RuleAt(point);
  return WithLagRepaired(table, point);
}

Rule ModuleCode::CheckedRuleAt(const CodePoint& point) {
  Rule rule = RuleAt(point);
  if (!UsesCode() || rule.method == Method::kCode || rule.is_signal_frame ||
      (rule.stop && rule.stop != Stop::kBadTable))
    return rule;
  const Rule code = analysis_->rules.RuleAt(point);
  Rule repaired = Repair(arch_, rule, code);
  if (code.stop || rule.stop || rule.may_be_overwritten || rule.cfa_is_expression) return repaired;
  // Rules on different registers cannot be compared until the registers are known. And at a call
  // the code is no surer than a table, since an import may pop its arguments.
  const bool is_open = repaired.method == Method::kCode ? point.is_return_address
                                                        : rule.cfa_register != code.cfa_register;
  return is_open ? Rule::OneOf(repaired.method == Method::kCode ? rule : repaired, code) : repaired;
}

FrameLinks ModuleCode::LinksAt(const CodePoint& point) {
  const uint64_t address = point.instruction();
  if (IsProgramEntry(address)) return {.is_outermost = true};
  if (!analysis_) return LinksOfRule(arch_, tables_.CfiRuleAt(address));
  const Rule table = WithLagRepaired(MendedCfiRuleAt(point), point);
  if (table.may_be_overwritten) return {.frame_pointer = FrameLinks::kOtherUse};
  const FrameLinks links = LinksOfRule(arch_, table);
  // Where there is a link register, even a compiler's tables lag behind an epilogue's loads.
  const bool decisive =
      links.frame_pointer != FrameLinks::kUnknown && (point.is_return_address || !arch_.has_lr());
  if (decisive || links.is_outermost || table.stop == Stop::kSwitchingStacks) return links;
  const FunctionAnalysis::Row* row =
      table.stop ? analysis_->rules.RowAt(point) : analysis_->functions.RowAt(address);
  if (row != nullptr) return row->links;
  return table.stop ? LinksOfRule(arch_, analysis_->rules.RuleAt(point)) : links;
}

bool ModuleCode::IsSharedWithNewThread(uint64_t address) const {
  if (!analysis_) return MayFollowClone(file_, address);
  // Elsewhere the new thread's stack holds no return address, so its walk stops by itself.
  if (!arch_.has_lr()) return false;
  return FollowsClone(analysis_->code, {address, false}) ||
         (arch_.has_thumb() && FollowsClone(analysis_->code, {address, true}));
}

const FunctionAnalysis* ModuleCode::AnalyzeCallee(const CallTarget& target) {
  if (target.file != this || analysis_->code.IsInPlt(target.entry.address)) return nullptr;
  ModuleFunctions& functions = analysis_->functions;
  const std::optional<FunctionBounds> bounds = functions.BoundsAround(target.entry.address);
  return bounds && bounds->entry == target.entry ? &functions.Analyze(*bounds)
                                                 : &functions.AnalyzeFrom(target.entry);
}

ModuleCode::CallTarget ModuleCode::CallTargetBefore(CodeAddress return_address) {
  const std::optional<DecodedInstruction> call =
      analysis_ ? analysis_->code.CallBefore(return_address) : std::nullopt;
  if (!call || call->targets.empty()) return {};
  return {this, call->targets[0], analysis_->callees.ImportAt(call->targets[0].address)};
}

bool ModuleCode::StartsFunctionAround(const CallTarget& target, uint64_t address) {
  if (!target.import.empty()) {
    const FunctionSymbol* symbol = module_.symbols().Find(address);
    return symbol != nullptr && symbol->name.substr(0, symbol->name.find('@')) == target.import;
  }
  return target.file == this &&
         analysis_->functions.AnalyzeFrom(target.entry).Find(address) != nullptr;
}

}  // namespace truestack
