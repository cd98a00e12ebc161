#include "unwind/engine/code/state_rule.h"

#include "unwind/engine/code/control_flow.h"
#include "unwind/engine/code/rule_expressions.h"

namespace truestack {
namespace {

std::optional<int32_t> CfaFrom(int reg, const Architecture& arch, const AbstractState& state) {
  if (!state[reg].IsOffsetFrom(arch.sp)) return std::nullopt;
  return CfaAtEntry(arch).offset - state[reg].offset;
}

class RuleReader {
 public:
  RuleReader(const Architecture& arch, const AbstractState& state, bool trust_sp)
      : arch_(arch), state_(state), trust_sp_(trust_sp) {}

  Rule Read() && {
    rule_.return_address =
        Locate(ReturnAddressAtEntry(arch_), arch_.has_lr() ? arch_.lr : arch_.pc);
    if (rule_.return_address.kind == Location::kUndefined || !LocateCfa())
      return Rule::Stopping(Stop::kAmbiguousCode);
    for (int reg = 0; reg < kMaxRegisters; ++reg) {
      if (!(arch_.callee_saved & Bit(reg))) continue;
      const Location location = Locate(Value::Initial(reg), reg);
      if (location.kind != Location::kInRegister || location.operand != reg)
        rule_.saved.push_back(location);
    }
    expressions_.GiveTo(rule_);
    if (LendsItsRegisters()) rule_.MarkOverwritten();
    return std::move(rule_);
  }

 private:
  // 32-bit Arm's runtime starts a throw by saving every register, and then unwinds them in place.
  bool LendsItsRegisters() const {
    constexpr int kLastGeneral = 11;
    for (int reg = 0; reg <= kLastGeneral; ++reg) {
      if (!arch_.has_thumb() || !state_.FindSlot(Value::Initial(reg), arch_.sp)) return false;
    }
    return state_.FindSlot(Value::Initial(arch_.sp), arch_.sp).has_value();
  }

  // After alloca or a realignment, some other register holds the way back, or else a slot does.
  bool LocateCfa() {
    for (const uint64_t candidates :
         {Bit(arch_.sp), Bit(arch_.fp), arch_.callee_saved, UINT64_MAX}) {
      for (int reg = 0; reg < kMaxRegisters; ++reg) {
        const std::optional<int32_t> offset = CfaFrom(reg, arch_, state_);
        if (!offset || !(candidates & Bit(reg)) || !(trust_sp_ || reg == arch_.fp)) continue;
        rule_.cfa_register = reg;
        rule_.cfa_offset = *offset;
        return true;
      }
    }
    const std::optional<int32_t> slot = InRealignedFrame(CfaAtEntry(arch_), /*load=*/true);
    rule_.cfa_is_expression = true;
    rule_.cfa_offset = slot.value_or(0);
    return slot.has_value();
  }

  // A slot comes first: some callees, such as i686's PC thunks, do not keep every register.
  Location Locate(Value value, int reg) {
    const auto column = static_cast<uint8_t>(reg);
    const Value sp = state_[arch_.sp];
    const std::optional<int32_t> slot = state_.FindSlot(value, arch_.sp);
    if (slot && (!sp.IsOffsetFrom(arch_.sp) || *slot >= sp.offset))
      return {Location::kAtCfa, column, *slot - CfaAtEntry(arch_).offset};
    if (const std::optional<int32_t> expression = InRealignedFrame(value, /*load=*/false))
      return {Location::kAtExpression, column, *expression};
    if (state_[reg] == value) return {Location::kInRegister, column, reg};
    for (int other = 0; other < kMaxRegisters; ++other) {
      if (state_[other] == value) return {Location::kInRegister, column, other};
    }
    return {Location::kUndefined, column};
  }

  // What was saved after SP was rounded down is at no fixed distance from the CFA. This adds a
  // DWARF expression for the slot that holds `value`, and returns its offset.
  std::optional<int32_t> InRealignedFrame(Value value, bool load) {
    const std::optional<int32_t> slot = state_.FindSlot(value, Value::kAlignedSp);
    for (const int base : {arch_.fp, trust_sp_ ? arch_.sp : arch_.fp}) {
      if (slot && state_[base].IsOffsetFrom(Value::kAlignedSp))
        return expressions_.Add(base, *slot - state_[base].offset, load);
    }
    return std::nullopt;
  }

  const Architecture& arch_;
  const AbstractState& state_;
  const bool trust_sp_;
  RuleExpressions expressions_;
  Rule rule_ = {.method = Method::kCode};
};

}  // namespace

Rule RuleOfState(const Architecture& arch, const AbstractState& state, bool trust_sp) {
  return RuleReader(arch, state, trust_sp).Read();
}

FrameLinks LinksOfState(const Architecture& arch, const AbstractState& state) {
  const Value fp = state[arch.fp];
  const Value return_address = ReturnAddressAtEntry(arch);
  FrameLinks links = {.frame_pointer = FrameLinks::kOtherUse,
                      .return_address_in_lr = arch.has_lr() && state[arch.lr] == return_address,
                      .cfa_from_sp = CfaFrom(arch.sp, arch, state)};
  if (fp == Value::Initial(arch.fp)) {
    links.frame_pointer = FrameLinks::kInherited;
  } else if (state.Load(fp.Plus(arch.frame_record.next)) == Value::Initial(arch.fp) &&
             state.Load(fp.Plus(arch.frame_record.return_address)) == return_address) {
    links.frame_pointer = FrameLinks::kOwnRecord;
    links.cfa_from_fp = CfaFrom(arch.fp, arch, state);
  } else if (links.return_address_in_lr && arch.chain_starts_with_lr) {
    // Such a kernel needs no return address in the first record. A compiler may store it late, or
    // leave it out and move the other word up.
    const auto links_at = [&](int offset) {
      return state.Load(fp.Plus(offset)) == Value::Initial(arch.fp);
    };
    if (links_at(arch.frame_record.next)) links.frame_pointer = FrameLinks::kOwnRecord;
    links.has_leaf_record =
        links_at(arch.frame_record.next) || links_at(arch.frame_record.return_address);
  }
  return links;
}

Rule RuleAtEntry(const Architecture& arch) {
  return RuleOfState(arch, AbstractState(arch), /*trust_sp=*/true);
}

}  // namespace truestack
