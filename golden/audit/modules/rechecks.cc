#include "golden/audit/modules/rechecks.h"

#include "unwind/engine/tables/dwarf/expression.h"

namespace truestack::audit {
namespace {

// An expression that runs without a register, wherever its branches lead, does not read it.
uint64_t RegistersReadBy(const Rule& rule, int32_t offset, const Architecture& arch) {
  ByteReader block = ByteReader(rule.expressions, arch.byte_order).At(offset);
  const ByteReader code = block.Slice(block.Uleb());
  constexpr std::string_view kBranches = "\x28\x2f";
  if (AsText(ByteReader(code).Rest()).find_first_of(kBranches) != std::string_view::npos)
    return UINT64_MAX;
  const auto any_word = [](uint64_t /*address*/, uint64_t& word) { return (word = 1) != 0; };
  Registers all;
  for (int reg = 0; reg < kMaxRegisters; ++reg) all.Set(reg, 1);
  uint64_t read = 0;
  for (int reg = 0; reg < kMaxRegisters; ++reg) {
    Registers others = all;
    others.Forget(Bit(reg));
    if (uint64_t result = 0; EvaluateExpression(code, arch, others, any_word, 0, result))
      read |= Bit(reg);
  }
  return read;
}

}  // namespace

Watched Watched::By(const TableRow& row, const Architecture& arch) {
  const Rule& rule = row.rule;
  Watched watched = {arch.callee_saved, Bit(static_cast<int>(arch.vectors.size())) - 1};
  const auto mask_of = [&](int reg) -> uint64_t& {
    return reg < kFirstVector ? watched.general : watched.vectors;
  };
  for (const Location& place : rule.saved) mask_of(place.reg) &= ~Bit(place.reg % kFirstVector);
  const auto watch = [&](const Location& place) {
    if (place.kind == Location::kInRegister)
      mask_of(place.operand) |= Bit(place.operand % kFirstVector);
    if (place.kind >= Location::kAtExpression)
      watched.general |= RegistersReadBy(rule, place.operand, arch);
  };
  std::ranges::for_each(rule.saved, watch);
  watch(rule.return_address);
  watch({rule.cfa_is_expression ? Location::kExpression : Location::kInRegister, 0,
         rule.cfa_is_expression ? rule.cfa_offset : rule.cfa_register});
  watched.general |= Bit(arch.sp);
  return watched;
}

std::vector<RecheckAfter> RechecksFrom(const AuditedModule& module, uint64_t address) {
  constexpr size_t kMost = 512;
  const Function* function = module.FunctionAt(address);
  if (function == nullptr) return {};
  const Readings readings = module.ReadingsAt(address);
  if (readings.size() != 1) return {};
  const Architecture& arch = module.arch();
  const std::optional<TableRow> row = module.RowAt(address);
  const Watched watched = row ? Watched::By(*row, arch) : Watched();
  if (watched.general & Bit(arch.pc)) return {};

  std::vector<RecheckAfter> rechecks;
  for (CodeAddress at = readings.front();
       at.address < (row ? row->end : function->end) && rechecks.size() < kMost;) {
    const Meaning meaning(module.code(), at);
    const std::optional<DecodedInstruction>& instruction = meaning.instruction;
    if (!instruction) break;
    const SideEffects& effects = meaning.effects;
    const Flow flow = instruction->flow == Flow::kBranch ? instruction->taken : instruction->flow;
    const bool is_plain = (flow == Flow::kNext || flow == Flow::kJump) &&
                          !instruction->is_syscall &&
                          (!row || (effects.is_known && !watched.IsSetBy(meaning)));
    const Recheck recheck = !is_plain                  ? Recheck::kEverything
                            : row && effects.may_store ? Recheck::kSlots
                                                       : Recheck::kNothing;
    rechecks.push_back({at.address, instruction->size, recheck});
    // What follows may be data.
    if (instruction->flow != Flow::kNext && instruction->flow != Flow::kBranch) break;
    at.address += instruction->size;
  }
  return rechecks;
}

}  // namespace truestack::audit
