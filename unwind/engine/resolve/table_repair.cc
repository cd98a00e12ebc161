#include "unwind/engine/resolve/table_repair.h"

#include <algorithm>

#include "unwind/engine/tables/dwarf/interpreter.h"

namespace truestack {
namespace {

// A slot that SP has passed means the register itself.
Location Effective(const Architecture& arch, const Rule& rule, Location location) {
  if (location.kind != Location::kPushed) return location;
  const bool popped =
      rule.cfa_register == arch.sp && int64_t{rule.cfa_offset} + location.operand < 0;
  return popped ? Location{Location::kInRegister, location.reg, location.reg}
                : Location{Location::kAtCfa, location.reg, location.operand};
}

bool Contradicts(const Architecture& arch, const Rule& table, const Rule& code) {
  // A frame pointer has been saved. A register that still holds the caller's value cannot be one.
  if (table.cfa_register != code.cfa_register) {
    if (table.cfa_register == arch.sp && table.saved.empty() &&
        code.Find(code.cfa_register) != nullptr)
      return true;
    return (arch.callee_saved & Bit(table.cfa_register)) &&
           code.Find(table.cfa_register) == nullptr;
  }
  if (table.cfa_offset != code.cfa_offset) return true;
  // Between saving LR and the first call, either place is right. Two slots cannot both be.
  const Location stated = Effective(arch, table, table.return_address);
  return stated.is_slot() && stated != code.return_address && code.return_address.is_slot();
}

// The caller's SP is above the return address. A table that says otherwise has left out what was
// pushed before its function's entry, as that of aarch64's lazy binder does.
Rule WithCfaAboveReturnAddress(const Architecture& arch, Rule table) {
  Location& return_address = table.return_address;
  if (table.stop || table.is_signal_frame || table.cfa_is_expression || !return_address.is_slot() ||
      return_address.operand < 0)
    return table;
  const auto lift = static_cast<uint32_t>(return_address.operand) + arch.word_size;
  const auto lower = [&](Location& location) {
    if (location.is_slot()) location.operand = static_cast<int32_t>(location.operand - lift);
  };
  table.cfa_offset = static_cast<int32_t>(table.cfa_offset + lift);
  lower(return_address);
  std::for_each(table.saved.begin(), table.saved.end(), lower);
  return table;
}

}  // namespace

Rule CompileMendedCfi(const CodeReader& code, const Fde& fde, uint64_t address) {
  // A landing pad for branch protection does nothing, and comes before the directives that describe
  // its function's entry.
  if (address == fde.start && !code.arch().has_thumb()) {
    const std::optional<DecodedInstruction> first = code.Decode({address});
    if (first && first->is_padding && address + first->size < fde.end) address += first->size;
  }
  return WithCfaAboveReturnAddress(code.arch(), CompileCfi(fde, address));
}

Rule Repair(const Architecture& arch, Rule table, const Rule& code) {
  if (table.is_signal_frame || table.may_be_overwritten) return table;
  if (code.candidates != nullptr) return code;
  if (code.stop || table.cfa_is_expression) return table;
  if (!table.stop && code.own_expressions != nullptr) return table;
  if (table.stop || Contradicts(arch, table, code)) return code;
  // A register that the table has not yet, or never, said to be saved is surely in the code's slot.
  if (!table.return_address.is_slot() && code.return_address.is_slot())
    table.return_address = code.return_address;
  for (const Location& saved : code.saved) {
    if (saved.is_slot() && table.Find(saved.reg) == nullptr) table.saved.push_back(saved);
  }
  return table;
}

}  // namespace truestack
