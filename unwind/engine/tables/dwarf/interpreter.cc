#include "unwind/engine/tables/dwarf/interpreter.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/numeric/int128.h"

namespace truestack {
namespace {

// DW_CFA_AARCH64_negate_ra_state_with_pc, of PAuth_LR. A signature is stripped whatever went into
// it.
constexpr uint8_t kNegateRaStateWithPc = 0x2c;

// Keeps a row of `kColumns`. Its `Reader` numbers the columns, and is told where each row ends.
template <typename Reader, typename Mask, size_t kColumns>
class Interpreter {
 public:
  struct Row {
    uint64_t cfa_register = kMaxRegisters;
    int64_t cfa_offset = 0;
    std::optional<int32_t> cfa_expression;
    bool is_signed = false;
    Mask described = 0;  // The other registers keep their values.
    std::array<Location, kColumns> columns;
  };

  Interpreter(const Fde& fde, uint64_t address)
      : fde_(fde), arch_(*fde.section->arch), address_(address), location_(fde.start) {}

  void Set(uint64_t reg, Location::Kind kind, int64_t operand) {
    if (reg >= kColumns) return;
    row_.columns[reg] = {kind, static_cast<uint8_t>(reg), Narrow(operand)};
    row_.described |= Mask{1} << static_cast<int>(reg);
  }

  void Restore(uint64_t reg, const Row& from) {
    if (reg >= kColumns) return;
    row_.columns[reg] = from.columns[reg];
    row_.described ^= (row_.described ^ from.described) & Mask{1} << static_cast<int>(reg);
  }

 protected:
  // Up to the row that holds at the address.
  void Run() {
    Run(fde_.cie.program);
    initial_ = row_;
    Run(fde_.program);
  }

  Location ReturnAddressIn(uint8_t reg) const {
    return (row_.described >> static_cast<int>(reg) & 1) != 0
               ? row_.columns[reg]
               : Location{Location::kInRegister, reg, reg};
  }

  const Fde& fde_;
  const Architecture& arch_;
  const uint64_t address_;
  uint64_t location_;
  Row row_;
  bool ok_ = true;

 private:
  Reader& self() { return static_cast<Reader&>(*this); }

  [[gnu::flatten]] void Run(const CfiProgram& program) {
    ByteReader in = fde_.section->At(0).Slice(program.end).At(program.begin);
    while (!in.done() && ok_ && location_ <= address_) Execute(in);
    ok_ &= in.ok();
  }

  int32_t Narrow(int64_t value) {
    ok_ &= value == static_cast<int32_t>(value);
    return static_cast<int32_t>(value);
  }

  int64_t Scaled(uint64_t factor) const {
    return static_cast<int64_t>(factor * fde_.cie.data_alignment);
  }

  int32_t SkipExpression(ByteReader& in) {
    const int32_t offset = Narrow(static_cast<int64_t>(in.position()));
    in.Skip(in.Uleb());
    return offset;
  }

  void MoveTo(uint64_t location) {
    self().EndRow(location);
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
      case DW_CFA_offset:             return self().Set(self().Register(low), Location::kAtCfa, Scaled(in.Uleb()));
      case DW_CFA_restore:            return self().Restore(self().Register(low), initial_);
      case DW_CFA_remember_state:     return RememberRow();
      case DW_CFA_restore_state:      return RestoreRow();
      // After an expression this is invalid, but GCC leaves an SVE frame so, and means the register.
      case DW_CFA_def_cfa_offset:     return DefineCfa(row_.cfa_register, static_cast<int64_t>(in.Uleb()));
      case DW_CFA_def_cfa_offset_sf:  return DefineCfa(row_.cfa_register, Scaled(in.Sleb()));
      case DW_CFA_def_cfa_expression: row_.cfa_expression = SkipExpression(in); return;
      case DW_CFA_GNU_args_size:      in.Uleb(); return;
      case kNegateRaStateWithPc:
      case DW_CFA_AARCH64_negate_ra_state: row_.is_signed = !row_.is_signed; return;
      case DW_CFA_nop:                return;
      default:                        return ExecuteOnRegister(op, self().Register(in.Uleb()), in);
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
      case DW_CFA_restore_extended:   return self().Restore(reg, initial_);
      case DW_CFA_same_value:         return self().Restore(reg, {});
      case DW_CFA_undefined:          return self().Set(reg, kUndefined, 0);
      case DW_CFA_register:           return self().Set(reg, kInRegister, static_cast<int64_t>(self().Register(in.Uleb())));
      case DW_CFA_offset_extended:    return self().Set(reg, kAtCfa, Scaled(in.Uleb()));
      case DW_CFA_offset_extended_sf: return self().Set(reg, kAtCfa, Scaled(in.Sleb()));
      case DW_CFA_val_offset:         return self().Set(reg, kCfaPlus, Scaled(in.Uleb()));
      case DW_CFA_val_offset_sf:      return self().Set(reg, kCfaPlus, Scaled(in.Sleb()));
      case DW_CFA_expression:         return self().Set(reg, kAtExpression, SkipExpression(in));
      case DW_CFA_val_expression:     return self().Set(reg, kExpression, SkipExpression(in));
      case DW_CFA_GNU_negative_offset_extended: return self().Set(reg, kAtCfa, Scaled(-in.Uleb()));
      default:                        ok_ = false;
    }
    // clang-format on
  }

  Row initial_;
  std::vector<Row> remembered_;
};

// A walk has no use for vector and status registers, and strips every signature.
class RuleCompiler : public Interpreter<RuleCompiler, uint64_t, kMaxRegisters> {
 public:
  using Interpreter::Interpreter;

  Rule Compile() {
    Run();
    EndRow(address_);
    return ok_ ? RuleOfRow() : Rule::Stopping(Stop::kBadTable);
  }

  uint64_t Register(uint64_t column) const { return arch_.RegisterOfColumn(column); }

  // A slot that is ever at or above SP was pushed, so SP passing it later means a pop. That is not
  // so where epilogues load from the red zone.
  void EndRow(uint64_t /*end*/) {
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

 private:
  // Only a function that hands an exception to its handler saves the register that carries it,
  // and every callee-saved one.
  bool SavesForHandler() const {
    if (arch_.exception_register == kNoRegister || fde_.cie.is_signal_frame) return false;
    const uint64_t needed = arch_.callee_saved | Bit(arch_.exception_register);
    return (row_.described & needed) == needed;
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
                 .return_address = ReturnAddressIn(reg),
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

  std::optional<uint64_t> jump_buffer_register_;
  bool enters_handlers_ = false;
};

class RowReader : public Interpreter<RowReader, absl::uint128, kEndOfVectors> {
 public:
  explicit RowReader(const Fde& fde) : Interpreter(fde, UINT64_MAX) {}

  std::vector<TableRow> Read() && {
    Run();
    EndRow(fde_.end);
    return std::move(rows_);
  }

  uint64_t Register(uint64_t column) const {
    if (const uint64_t reg = arch_.RegisterOfColumn(column); reg < kMaxRegisters) return reg;
    for (size_t i = 0; i < arch_.vectors.size(); ++i) {
      const VectorRegister& vector = arch_.vectors[i];
      if (std::cmp_equal(column, vector.column)) return kFirstVector + i;
      if (std::cmp_equal(column, vector.pair_column)) return (kFirstVector + i) | kPair;
    }
    return kOtherRegister;
  }

  void Set(uint64_t reg, Location::Kind kind, int64_t operand) {
    const bool is_described =
        operand >= kFirstVector
            ? (operand & kPair) == 0
            : operand != arch_.pc &&
                  std::ranges::count(arch_.registers, operand, &truestack::Register::dwarf) > 0;
    if (kind == Location::kInRegister && !is_described) operand = kOtherRegister;
    if (!(reg & kPair)) return Interpreter::Set(reg, kind, operand);
    // Only a slot can be told in halves.
    const Location::Kind half = kind == Location::kAtCfa ? kind : Location::kUndefined;
    Interpreter::Set(reg - kPair, half, operand);
    Interpreter::Set(reg - kPair + 1, half, operand + arch_.word_size);
  }

  void Restore(uint64_t reg, const Row& from) {
    Interpreter::Restore(reg & ~kPair, from);
    if (reg & kPair) Interpreter::Restore(reg - kPair + 1, from);
  }

  void EndRow(uint64_t end) {
    const uint64_t start = rows_.empty() ? fde_.start : rows_.back().end;
    end = std::min(end, fde_.end);
    if (start >= end) return;
    const Signing key = fde_.cie.signs_with_key_b ? Signing::kKeyB : Signing::kKeyA;
    rows_.push_back({start, end, RuleOfRow(), row_.is_signed ? key : Signing::kNone});
  }

 private:
  static constexpr uint64_t kPair = 0x100;

  Rule RuleOfRow() const {
    const auto reg = static_cast<uint8_t>(Register(fde_.cie.return_address_column));
    if (!ok_) return Rule::Stopping(Stop::kBadTable);
    if (ReturnAddressIn(reg).kind == Location::kUndefined) return Rule::Stopping(Stop::kOutermost);
    if (!row_.cfa_expression && row_.cfa_register == kMaxRegisters)
      return Rule::Stopping(Stop::kBadTable);
    Rule rule = {.is_signal_frame = fde_.cie.is_signal_frame,
                 .cfa_is_expression = row_.cfa_expression.has_value(),
                 .cfa_register = static_cast<uint8_t>(row_.cfa_register),
                 .cfa_offset = row_.cfa_expression.value_or(row_.cfa_offset),
                 .return_address = ReturnAddressIn(reg),
                 .expressions = fde_.section->section.bytes};
    for (const int first : {0, 64}) {
      for (auto left = static_cast<uint64_t>(row_.described >> first); left != 0;
           left &= left - 1) {
        const int other = first + std::countr_zero(left);
        if (other != reg && other != kOtherRegister) rule.saved.push_back(row_.columns[other]);
      }
    }
    return rule;
  }

  std::vector<TableRow> rows_;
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
  Rule rule = RuleCompiler(fde, address).Compile();
  const Architecture& arch = *fde.section->arch;
  if (arch.register_save_area != 0 && !rule.cfa_is_expression) LowerCfa(arch, rule);
  return rule;
}

std::vector<TableRow> ReadCfiRows(const Fde& fde) { return RowReader(fde).Read(); }

}  // namespace truestack
