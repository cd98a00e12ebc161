#include "unwind/engine/tables/dwarf/interpreter.h"

#include <dwarf.h>

#include <algorithm>
#include <array>

namespace truestack {
namespace {

struct Row {
  uint64_t cfa_register = kMaxRegisters;
  int64_t cfa_offset = 0;
  std::optional<int32_t> cfa_expression;
  uint64_t described = 0;  // The other registers keep their values.
  std::array<Location, kMaxRegisters> columns;
};

class Interpreter {
 public:
  Interpreter(const Fde& fde, uint64_t address)
      : fde_(fde), arch_(*fde.section->arch), address_(address), location_(fde.start) {}

  Rule Compile() {
    Run(fde_.cie.program);
    initial_ = row_;
    Run(fde_.program);
    EndRow();
    return ok_ ? RuleOfRow() : Rule::Stopping(Stop::kBadTable);
  }

 private:
  [[gnu::flatten]] void Run(const CfiProgram& program) {
    ByteReader in = fde_.section->At(0).Slice(program.end).At(program.begin);
    while (!in.done() && ok_ && location_ <= address_) Execute(in);
    ok_ &= in.ok();
  }

  uint64_t Register(uint64_t column) const { return arch_.RegisterOfColumn(column); }

  int32_t Narrow(int64_t value) {
    ok_ &= value == static_cast<int32_t>(value);
    return static_cast<int32_t>(value);
  }

  int64_t Scaled(uint64_t factor) const {
    return static_cast<int64_t>(factor * fde_.cie.data_alignment);
  }

  // Vector and status registers have columns too, but no rule depends on them.
  void Set(uint64_t reg, Location::Kind kind, int64_t operand) {
    if (reg >= kMaxRegisters) return;
    row_.columns[reg] = {kind, static_cast<uint8_t>(reg), Narrow(operand)};
    row_.described |= uint64_t{1} << reg;
  }

  void Restore(uint64_t reg, const Row& from) {
    if (reg >= kMaxRegisters) return;
    row_.columns[reg] = from.columns[reg];
    row_.described ^= (row_.described ^ from.described) & uint64_t{1} << reg;
  }

  int32_t SkipExpression(ByteReader& in) {
    const int32_t offset = Narrow(static_cast<int64_t>(in.position()));
    in.Skip(in.Uleb());
    return offset;
  }

  // A slot that is ever at or above SP was pushed, so SP passing it later means a pop. That is not
  // so where epilogues load from the red zone.
  void EndRow() {
    enters_handlers_ |= SavesForHandler();
    const bool from_sp =
        !row_.cfa_expression && row_.cfa_register == static_cast<uint64_t>(arch_.sp);
    const bool from_scratch_register =
        !from_sp && !row_.cfa_expression && !fde_.cie.is_signal_frame &&
        row_.cfa_register < kMaxRegisters && !(arch_.callee_saved >> row_.cfa_register & 1);
    for (uint64_t left = row_.described; left != 0; left &= left - 1) {
      Location& column = row_.columns[std::countr_zero(left)];
      if (column.kind == Location::kAtCfa && arch_.red_zone == 0 &&
          (!from_sp || column.operand >= -row_.cfa_offset))
        column.kind = Location::kPushed;
      // longjmp and setcontext describe where they are going, through a CFA that points at a
      // buffer. That is not who called them.
      if (from_scratch_register && column.is_slot() &&
          column.operand >= arch_.linkage_area - arch_.register_save_area)
        jump_buffer_register_ = row_.cfa_register;
    }
  }

  // Only a function that hands an exception to its handler saves the register that carries it,
  // and every callee-saved one.
  bool SavesForHandler() const {
    if (arch_.exception_register == kNoRegister || fde_.cie.is_signal_frame) return false;
    const uint64_t needed = arch_.callee_saved | Bit(arch_.exception_register);
    return (row_.described & needed) == needed;
  }

  void MoveTo(uint64_t location) {
    EndRow();
    location_ = location;
  }
  void Advance(uint64_t delta) { MoveTo(location_ + delta * fde_.cie.code_alignment); }

  void DefineCfa(uint64_t reg, int64_t offset) {
    row_.cfa_register = reg;
    row_.cfa_offset = Narrow(offset);
    row_.cfa_expression.reset();
  }

  void RememberRow() {
    ok_ &= remembered_.size() < kMaxRememberedRows;
    remembered_.push_back(row_);
  }

  void RestoreRow() {
    ok_ &= !remembered_.empty();
    if (!ok_) return;
    row_ = remembered_.back();
    remembered_.pop_back();
  }

  void Execute(ByteReader& in) {
    const uint8_t op = in.U8();
    const uint8_t low = op & 0x3f;
    // clang-format off
    switch (op & 0xc0 ? op & 0xc0 : op) {
      case DW_CFA_advance_loc:        return Advance(low);
      case DW_CFA_advance_loc1:       return Advance(in.U8());
      case DW_CFA_advance_loc2:       return Advance(in.U16());
      case DW_CFA_advance_loc4:       return Advance(in.U32());
      case DW_CFA_set_loc:            return MoveTo(fde_.section->ReadPointer(in, fde_.cie.pointer_encoding));
      case DW_CFA_offset:             return Set(Register(low), Location::kAtCfa, Scaled(in.Uleb()));
      case DW_CFA_restore:            return Restore(Register(low), initial_);
      case DW_CFA_remember_state:     return RememberRow();
      case DW_CFA_restore_state:      return RestoreRow();
      // After an expression this is invalid, but GCC leaves an SVE frame so, and means the register.
      case DW_CFA_def_cfa_offset:     return DefineCfa(row_.cfa_register, static_cast<int64_t>(in.Uleb()));
      case DW_CFA_def_cfa_offset_sf:  return DefineCfa(row_.cfa_register, Scaled(in.Sleb()));
      case DW_CFA_def_cfa_expression: row_.cfa_expression = SkipExpression(in); return;
      case DW_CFA_GNU_args_size:      in.Uleb(); return;
      // The walk strips the signature from every return address, signed or not.
      case DW_CFA_AARCH64_negate_ra_state:
      case DW_CFA_nop:                return;
      default:                        return ExecuteOnRegister(op, Register(in.Uleb()), in);
    }
    // clang-format on
  }

  void ExecuteOnRegister(uint8_t op, uint64_t reg, ByteReader& in) {
    using enum Location::Kind;
    // clang-format off
    switch (op) {
      case DW_CFA_def_cfa:            return DefineCfa(reg, static_cast<int64_t>(in.Uleb()));
      case DW_CFA_def_cfa_sf:         return DefineCfa(reg, Scaled(in.Sleb()));
      case DW_CFA_def_cfa_register:   return DefineCfa(reg, row_.cfa_offset);
      case DW_CFA_restore_extended:   return Restore(reg, initial_);
      case DW_CFA_same_value:         return Restore(reg, {});
      case DW_CFA_undefined:          return Set(reg, kUndefined, 0);
      case DW_CFA_register:           return Set(reg, kInRegister, static_cast<int64_t>(Register(in.Uleb())));
      case DW_CFA_offset_extended:    return Set(reg, kAtCfa, Scaled(in.Uleb()));
      case DW_CFA_offset_extended_sf: return Set(reg, kAtCfa, Scaled(in.Sleb()));
      case DW_CFA_val_offset:         return Set(reg, kCfaPlus, Scaled(in.Uleb()));
      case DW_CFA_val_offset_sf:      return Set(reg, kCfaPlus, Scaled(in.Sleb()));
      case DW_CFA_expression:         return Set(reg, kAtExpression, SkipExpression(in));
      case DW_CFA_val_expression:     return Set(reg, kExpression, SkipExpression(in));
      case DW_CFA_GNU_negative_offset_extended: return Set(reg, kAtCfa, Scaled(-in.Uleb()));
      default:                        ok_ = false;
    }
    // clang-format on
  }

  Rule RuleOfRow() const {
    const uint64_t column = Register(fde_.cie.return_address_column);
    if (column >= kMaxRegisters) return Rule::Stopping(Stop::kBadTable);
    const auto reg = static_cast<uint8_t>(column);
    Rule rule = {.is_signal_frame = fde_.cie.is_signal_frame,
                 .enters_handlers = enters_handlers_,
                 .cfa_is_expression = row_.cfa_expression.has_value(),
                 .cfa_register = static_cast<uint8_t>(row_.cfa_register),
                 .cfa_offset = row_.cfa_expression.value_or(row_.cfa_offset),
                 .return_address = (row_.described & Bit(reg))
                                       ? row_.columns[reg]
                                       : Location{Location::kInRegister, reg, reg},
                 .expressions = fde_.section->section.bytes};
    if (rule.return_address.kind == Location::kUndefined) return Rule::Stopping(Stop::kOutermost);
    if (!rule.cfa_is_expression && row_.cfa_register >= kMaxRegisters)
      return Rule::Stopping(Stop::kBadTable);
    // A popped return address can only have gone back into a link register.
    if (reg == arch_.pc && rule.return_address.is_slot())
      rule.return_address.kind = Location::kAtCfa;
    if (jump_buffer_register_ == row_.cfa_register)
      return Rule::Stopping(Stop::kSwitchingStacks, Evidence::kJumpBuffer);
    for (uint64_t left = row_.described & ~Bit(reg); left != 0; left &= left - 1)
      rule.saved.push_back(row_.columns[std::countr_zero(left)]);
    return rule;
  }

  const Fde& fde_;
  const Architecture& arch_;
  const uint64_t address_;
  uint64_t location_;
  Row row_;
  Row initial_;
  std::vector<Row> remembered_;
  std::optional<uint64_t> jump_buffer_register_;
  bool enters_handlers_ = false;
  bool ok_ = true;
};

// A rule's CFA is the caller's SP, and a table's lies above the register save area. So the rule has
// no use for a saved SP either.
void LowerCfa(const Architecture& arch, Rule& rule) {
  const auto area = static_cast<uint32_t>(arch.register_save_area);
  const auto raise = [&](Location& location) {
    if (location.is_slot() || location.kind == Location::kCfaPlus)
      location.operand = static_cast<int32_t>(location.operand + area);
  };
  rule.cfa_offset = static_cast<int32_t>(rule.cfa_offset - area);
  raise(rule.return_address);
  std::ranges::for_each(rule.saved, raise);
  const auto sp = std::ranges::find(rule.saved, arch.sp, &Location::reg);
  if (sp != rule.saved.end() && !rule.is_signal_frame) rule.saved.erase(sp);
}

}  // namespace

Rule CompileCfi(const Fde& fde, uint64_t address) {
  Rule rule = Interpreter(fde, address).Compile();
  const Architecture& arch = *fde.section->arch;
  if (arch.register_save_area != 0 && !rule.cfa_is_expression) LowerCfa(arch, rule);
  return rule;
}

}  // namespace truestack
