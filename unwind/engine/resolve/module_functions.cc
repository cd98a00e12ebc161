#include "unwind/engine/resolve/module_functions.h"

#include "unwind/engine/code/arm_state.h"
#include "unwind/engine/code/prologue_search.h"
#include "unwind/engine/resolve/table_repair.h"

namespace truestack {
namespace {

constexpr uint64_t kPrologueSize = 96;

// A cold part has a table and a name of its own, but is entered with its function's frame.
bool IsRuleAtEntry(const Architecture& arch, const Rule& rule) {
  return !rule.stop && !rule.cfa_is_expression && rule.cfa_register == arch.sp &&
         rule.cfa_offset == CfaAtEntry(arch).offset && rule.saved.empty() &&
         rule.return_address.is_slot() != arch.has_lr();
}

}  // namespace

bool ModuleFunctions::IsDescribed(uint64_t address) {
  const FunctionSymbol* symbol = module_.symbols().Find(address);
  return code_.IsInPlt(address) || tables_.FindFde(address) ||
         (symbol != nullptr && !symbol->is_label);
}

std::optional<FunctionBounds> ModuleFunctions::BoundsAround(uint64_t address) {
  const Architecture& arch = code_.arch();
  if (code_.IsInPlt(address)) return std::nullopt;
  const std::optional<Fde> fde = tables_.FindFde(address);
  if (fde && !IsRuleAtEntry(arch, CompileMendedCfi(code_, *fde, fde->start))) return std::nullopt;
  if (fde && !arch.has_thumb()) return FunctionBounds{{fde->start}, fde->end};
  const FunctionSymbol* symbol = module_.symbols().Find(address);
  if (symbol != nullptr && !symbol->is_label) {
    if (symbol->name.find(".cold") != std::string_view::npos) return std::nullopt;
    return FunctionBounds{{symbol->start, symbol->thumb}, symbol->end};
  }
  if (!fde) return std::nullopt;
  const PossibleStates states = PossibleStatesAt(code_, fde->start);
  if (states.arm && states.thumb) return std::nullopt;
  return FunctionBounds{{fde->start, states.thumb}, fde->end};
}

const FunctionAnalysis& ModuleFunctions::Analyze(const FunctionBounds& bounds) {
  if (const auto found = analyses_.find(bounds); found != analyses_.end()) return found->second;
  const Architecture& arch = code_.arch();
  // Many states are tried at one address.
  std::optional<uint64_t> compiled_at;
  Rule rule;
  const auto agrees_with_table = [&](uint64_t address,
                                     const AbstractState& state) -> std::optional<bool> {
    if (std::exchange(compiled_at, address) != address) rule = tables_.CfiRuleAt(address);
    if (rule.stop || rule.cfa_is_expression) return std::nullopt;
    return state[rule.cfa_register].Plus(rule.cfa_offset) == CfaAtEntry(arch);
  };
  return analyses_.try_emplace(bounds, arch, FollowFunction(callees_, bounds, agrees_with_table))
      .first->second;
}

const FunctionAnalysis& ModuleFunctions::AnalyzeFrom(CodeAddress entry) {
  return Analyze({entry, entry.address + kMaxPrologueDistance, FunctionBounds::kReachable});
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
