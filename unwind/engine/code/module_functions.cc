#include "unwind/engine/code/module_functions.h"

#include "unwind/engine/code/stack_changes.h"

namespace truestack {
namespace {

constexpr uint64_t kPrologueSize = 96;

// A cold part has a table and a name of its own, but is entered with its function's frame.
bool StartsWithoutFrame(const CodeReader& code, const TableEntry& entry) {
  const Architecture& arch = code.arch();
  const Rule rule = entry.RuleAt(code.PastLandingPad(entry.start, entry.end));
  return !rule.stop && !rule.cfa_is_expression && rule.cfa_register == arch.sp &&
         rule.cfa_offset == arch.pushed_by_call() && rule.saved.empty() &&
         rule.return_address.reg != arch.alternate_lr &&
         rule.return_address.is_slot() == (arch.pushed_by_call() != 0);
}

}  // namespace

bool ModuleFunctions::IsDescribed(uint64_t address) {
  const FunctionSymbol* symbol = module_.symbols().Find(address);
  return code_.IsInPlt(address) || tables_.Find(address) ||
         (symbol != nullptr && !symbol->is_label);
}

std::optional<FunctionBounds> ModuleFunctions::BoundsAround(uint64_t address) {
  if (code_.IsInPlt(address)) return std::nullopt;
  const std::optional<TableEntry> entry = tables_.Find(address);
  if (entry &&
      (!StartsWithoutFrame(code_, *entry) || code_.idioms().IsSharedEpilogue(entry->start)))
    return std::nullopt;
  // A symbol tells the instruction set, and a table does not.
  if (entry && !code_.habits().has_two_instruction_sets)
    return FunctionBounds{{entry->start}, entry->end};
  const FunctionSymbol* symbol = module_.symbols().Find(address);
  if (symbol != nullptr && !symbol->is_label) {
    if (symbol->name.find(".cold") != std::string_view::npos ||
        code_.idioms().IsSharedEpilogue(symbol->start))
      return std::nullopt;
    return FunctionBounds{{symbol->start, symbol->thumb}, symbol->end};
  }
  if (!entry) return std::nullopt;
  const Readings readings = code_.idioms().ReadingsAt(entry->start);
  if (readings.size() != 1) return std::nullopt;
  return FunctionBounds{readings[0], entry->end};
}

const FunctionAnalysis& ModuleFunctions::Analyze(const FunctionBounds& bounds) {
  if (const auto found = analyses_.find(bounds); found != analyses_.end()) return found->second;
  const Architecture& arch = code_.arch();
  // Many states are tried at one address.
  std::optional<uint64_t> compiled_at;
  Rule rule;
  const auto agrees_with_table = [&](uint64_t address,
                                     const AbstractState& state) -> std::optional<bool> {
    if (std::exchange(compiled_at, address) != address) {
      const std::optional<TableEntry> entry = tables_.Find(address);
      rule = entry ? entry->RuleAt(address) : Rule::Stopping(Stop::kNoRule);
    }
    if (rule.stop || rule.cfa_is_expression) return std::nullopt;
    return state[rule.cfa_register].Plus(rule.cfa_offset) == CfaAtEntry(arch);
  };
  return analyses_
      .try_emplace(bounds, code_.idioms(), FollowFunction(callees_, bounds, agrees_with_table))
      .first->second;
}

const FunctionAnalysis& ModuleFunctions::AnalyzeFrom(CodeAddress entry) {
  return Analyze({entry, entry.address + kMaxPrologueDistance, FunctionBounds::kReachable});
}

bool ModuleFunctions::NeverTouchesStack(const TableEntry& entry) {
  const auto [found, is_new] = never_touches_stack_.try_emplace(entry.start, false);
  if (!is_new || entry.end - entry.start > kMaxFunctionInstructions) return found->second;
  for (uint64_t at = entry.start; at < entry.end;) {
    const std::optional<DecodedInstruction> next = code_.DecodeAlone(at);
    if (!next || (next->flow != Flow::kReturn && next->TouchesStack(code_.arch().sp))) return false;
    at += next->size;
  }
  return found->second = true;
}

bool ModuleFunctions::ResumesContext(CodeAddress entry) {
  const auto [found, is_new] = resumes_context_.try_emplace(entry);
  if (is_new) found->second = truestack::ResumesContext(code_, entry);
  return found->second;
}

const FunctionAnalysis::Row* ModuleFunctions::RowAt(uint64_t address) {
  const std::optional<FunctionBounds> bounds = BoundsAround(address);
  return bounds ? Analyze(*bounds).Find(address) : nullptr;
}

const FunctionAnalysis::Row* ModuleFunctions::PrologueRowAt(uint64_t address) {
  const std::optional<FunctionBounds> bounds = BoundsAround(address);
  if (!bounds || address - bounds->entry.address >= kPrologueSize) return nullptr;
  const uint64_t end = std::min(bounds->end, bounds->entry.address + kPrologueSize);
  return Analyze({bounds->entry, end, FunctionBounds::kUpToCalls}).Find(address);
}

}  // namespace truestack
