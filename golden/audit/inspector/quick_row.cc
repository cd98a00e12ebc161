#include "golden/audit/inspector/quick_row.h"

#include <dwarf.h>

#include <algorithm>

namespace truestack::audit {
namespace {

// `base + offset`, or `[base + offset] + added`: all that realigned frames need.
struct SimpleExpression {
  int base;
  int64_t offset;
  bool loads = false;
  int64_t added = 0;
};

bool IsGeneral(int number, const Architecture& arch) {
  return number != arch.pc && std::ranges::count(arch.registers, number, &Register::dwarf) > 0;
}

std::optional<SimpleExpression> ReadSimpleExpression(const Rule& rule, int32_t offset,
                                                     const Architecture& arch) {
  ByteReader block = ByteReader(rule.expressions, arch.byte_order).At(offset);
  ByteReader code = block.Slice(block.Uleb());
  SimpleExpression simple = {code.U8() - DW_OP_breg0, code.Sleb()};
  if (!code.done() && !(simple.loads = code.U8() == DW_OP_deref)) return std::nullopt;
  if (!code.done()) {
    if (code.U8() != DW_OP_plus_uconst) return std::nullopt;
    simple.added = static_cast<int64_t>(code.Uleb());
  }
  const auto fits = [](int64_t number) { return number == static_cast<int32_t>(number); };
  const bool is_whole = code.ok() && code.done() && fits(simple.offset) && fits(simple.added);
  return is_whole && simple.base < 32 && IsGeneral(simple.base, arch) ? std::optional(simple)
                                                                      : std::nullopt;
}

}  // namespace

std::vector<Cell> CellsOf(const Architecture& arch) {
  std::vector<Cell> cells;
  for (const KeptRegisters::Register& reg : KeptRegisters::Of(arch).all()) {
    for (int offset = 0; offset < reg.size; offset += 8) {
      cells.push_back({static_cast<uint8_t>(reg.number), static_cast<uint8_t>(offset),
                       static_cast<uint8_t>(std::min(reg.size, 8))});
    }
  }
  return cells;
}

std::optional<QuickRow> QuickRow::Of(const TableRow& row, const Architecture& arch,
                                     const std::vector<Cell>& cells) {
  const Rule& rule = row.rule;
  const KeptRegisters& kept = KeptRegisters::Of(arch);
  const auto is_plain = [&](const Location& place) {
    return place.kind == Location::kAtCfa ||
           (place.kind == Location::kInRegister && IsGeneral(place.operand, arch));
  };
  if (rule.stop || rule.is_signal_frame || !is_plain(rule.return_address)) return std::nullopt;
  QuickRow quick = {rule.cfa_register, rule.cfa_offset, std::nullopt, rule.return_address,
                    row.signing};
  if (rule.cfa_is_expression) {
    const std::optional<SimpleExpression> cfa = ReadSimpleExpression(rule, rule.cfa_offset, arch);
    if (!cfa) return std::nullopt;
    quick.cfa_register = cfa->base;
    quick.cfa_offset = static_cast<int32_t>(cfa->loads ? cfa->added : cfa->offset);
    if (cfa->loads) quick.cfa_slot = cfa->offset;
  }
  if (!IsGeneral(quick.cfa_register, arch)) return std::nullopt;
  const auto take_in = [&](int64_t offset, int size) {
    quick.start_of_slots = std::min(quick.start_of_slots, offset);
    quick.end_of_slots = std::max(quick.end_of_slots, offset + size);
  };
  if (rule.return_address.is_slot()) take_in(rule.return_address.operand, arch.word_size);

  for (size_t i = 0; i < cells.size(); ++i) {
    const Cell& cell = cells[i];
    const int item = kept.ItemOf(cell.number);
    const Location* place = rule.Find(cell.number);
    Probe probe = {static_cast<uint8_t>(i), cell.size, kNoRegister};
    if (place == nullptr && (kept.in_place() & Bit(item))) quick.in_registers.push_back(probe);
    if (place == nullptr || place->kind == Location::kUndefined) continue;
    const std::optional<int> field_shift = kept.OfItem(item).field_shift;
    if (place->kind == Location::kAtExpression) {
      const std::optional<SimpleExpression> slot = ReadSimpleExpression(rule, place->operand, arch);
      if (!slot || slot->loads) return std::nullopt;
      probe.place = static_cast<int32_t>(slot->offset + cell.offset);
      quick.odd.push_back({probe, true, slot->base, field_shift});
      continue;
    }
    if (!is_plain(*place) || (cell.number >= kFirstVector && !field_shift && !place->is_slot()))
      return std::nullopt;
    probe.place = place->operand + cell.offset;
    if (field_shift) {
      quick.odd.push_back({probe, place->is_slot(), kNoRegister, field_shift});
    } else if (place->is_slot()) {
      take_in(probe.place, cell.size);
      quick.in_slots.push_back(probe);
    } else {
      quick.in_registers.push_back(probe);
    }
  }
  return quick;
}

}  // namespace truestack::audit
