#include "unwind/engine/code/state_rule.h"

#include "unwind/engine/rule_expressions.h"

namespace truestack {
namespace {

std::optional<int32_t> CfaFrom(int reg, const Architecture& arch, const AbstractState& state) {
  if (!state[reg].IsOffsetFrom(arch.sp)) return std::nullopt;
  return CfaAtEntry(arch).offset - state[reg].offset;
}

class RuleReader {
 public:
  RuleReader(const Idioms& idioms, const AbstractState& state, bool trust_sp)
      : arch_(idioms.arch()),
        lent_registers_(idioms.habits().lent_registers),
        state_(state),
        trust_sp_(trust_sp) {}

  Rule Read() && {
    rule_.return_address = Locate(ReturnAddressAtEntry(arch_), arch_.return_register());
    if (rule_.return_address.kind == Location::kUndefined && HasLoadedLrFromBuffer())
      return Rule::Stopping(Stop::kSwitchingStacks, Evidence::kLostLr);
    if (rule_.return_address.kind == Location::kUndefined || !LocateCfa())
      return Rule::Stopping(Stop::kAmbiguousCode);
    for (int reg = 0; reg < kMaxRegisters; ++reg) {
      if (!(arch_.callee_saved & Bit(reg))) continue;
      const Location location = Locate(Value::Initial(reg), reg);
      if (location.kind != Location::kInRegister || location.operand != reg)
        rule_.saved.push_back(location);
    }
    expressions_.GiveTo(rule_);
    if (LendsItsRegisters()) rule_.MarkOverwritten(Evidence::kLentRegisters);
    return std::move(rule_);
  }

 private:
  // As longjmp does, through its argument. A piece of an epilogue would load it from the stack.
  bool HasLoadedLrFromBuffer() const {
    if (!arch_.has_lr()) return false;
    const Value lr = state_[arch_.lr];
    return lr.loaded && lr.base != arch_.sp && (arch_.callee_saved & Bit(lr.base)) == 0;
  }

  // Marking a frame so only makes the walk stricter.
  bool LendsItsRegisters() const {
    for (uint64_t left = lent_registers_; left != 0; left &= left - 1) {
      if (!state_.FindSlot(Value::Initial(std::countr_zero(left)), arch_.sp)) return false;
    }
    return lent_registers_ != 0;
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
    // Compilers keep the CFA itself, and hand-written code keeps SP as it was at some point.
    constexpr int kLargestPrologue = 128;
    std::optional<int32_t> slot;
    for (int below = 0; !slot && below <= kLargestPrologue; below += arch_.word_size)
      slot = InRealignedFrame(CfaAtEntry(arch_).Plus(-below), /*load=*/true, below);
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
  std::optional<int32_t> InRealignedFrame(Value value, bool load, uint32_t plus = 0) {
    const std::optional<int32_t> slot = state_.FindSlot(value, Value::kAlignedSp);
    for (const int base : {arch_.fp, trust_sp_ ? arch_.sp : arch_.fp}) {
      if (!slot || !state_[base].IsOffsetFrom(Value::kAlignedSp)) continue;
      ByteWriter expression = RegisterPlus(base, *slot - state_[base].offset);
      if (load) expression.U8(DW_OP_deref);
      if (plus != 0) expression.U8(DW_OP_plus_uconst).Uleb(plus);
      return expressions_.Add(expression);
    }
    return std::nullopt;
  }

  const Architecture& arch_;
  const uint64_t lent_registers_;
  const AbstractState& state_;
  const bool trust_sp_;
  RuleExpressions expressions_;
  Rule rule_ = {.method = Method::kCode};
};

FrameLinks BackChainLinks(const Architecture& arch, const AbstractState& state) {
  const Value cfa = CfaAtEntry(arch);
  const Value return_address = ReturnAddressAtEntry(arch);
  FrameLinks links = {
      .frame_pointer = state.HasFrame() ? FrameLinks::kOtherUse : FrameLinks::kInherited,
      .return_address_in_lr = state[arch.lr] == return_address,
      .cfa_from_sp = CfaFrom(arch.sp, arch, state)};
  if (state.HasFrame() && !state[arch.sp].loaded && state.back_chain() == cfa) {
    links.frame_pointer = FrameLinks::kOwnRecord;
    links.lacks_return_address =
        state.Load(cfa.Plus(arch.back_chain->return_address)) != return_address;
  }
  return links;
}

}  // namespace

Rule RuleOfState(const Idioms& idioms, const AbstractState& state, bool trust_sp) {
  return RuleReader(idioms, state, trust_sp).Read();
}

FrameLinks LinksOfState(const Architecture& arch, const AbstractState& state) {
  if (arch.back_chain) return BackChainLinks(arch, state);
  const Value fp = state[arch.fp];
  const Value return_address = ReturnAddressAtEntry(arch);
  FrameLinks links = {.frame_pointer = FrameLinks::kOtherUse,
                      .return_address_in_lr = arch.has_lr() && state[arch.lr] == return_address,
                      .cfa_from_sp = CfaFrom(arch.sp, arch, state)};
  const auto points_at = [&](const FrameRecordLayout& record) {
    return state.Load(fp.Plus(record.next)) == Value::Initial(arch.fp) &&
           state.Load(fp.Plus(record.return_address)) == return_address;
  };
  if (fp == Value::Initial(arch.fp)) {
    links.frame_pointer = FrameLinks::kInherited;
  } else if (points_at(arch.frame_record)) {
    links.frame_pointer = FrameLinks::kOwnRecord;
    links.cfa_from_fp = CfaFrom(arch.fp, arch, state);
  } else if (arch.generated_record && points_at(*arch.generated_record)) {
    links.cfa_from_fp = CfaFrom(arch.fp, arch, state);  // The kernel cannot follow this kind.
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
  const auto reg = static_cast<uint8_t>(arch.return_register());
  return {.method = Method::kCode,
          .cfa_register = static_cast<uint8_t>(arch.sp),
          .cfa_offset = arch.pushed_by_call(),
          .return_address = arch.has_lr() ? Location{Location::kInRegister, reg, reg}
                                          : Location{Location::kAtCfa, reg, -arch.word_size}};
}

Rule RuleOfExit(const Idioms& idioms, Value return_address, Value cfa, const AbstractState& state) {
  const Architecture& arch = idioms.arch();
  const bool holds_cfa = idioms.LoadsCallersSp(return_address, cfa, state[arch.fp]);
  if ((cfa.loaded && !holds_cfa) || cfa.base >= kMaxRegisters ||
      (cfa.base == arch.sp && cfa.offset < 0))
    return Rule::Stopping(Stop::kNoRule);

  RuleExpressions expressions;
  const auto locate = [&](Value value, int reg) -> Location {
    const auto column = static_cast<uint8_t>(reg);
    if (value.loaded && (value.base != arch.sp || value.offset >= 0)) {
      if (value.base == cfa.base && !holds_cfa) {
        if (value.offset < cfa.offset + arch.linkage_area)
          return {Location::kAtCfa, column, value.offset - cfa.offset};
      } else if ((value.base == arch.sp || value.base == arch.fp) &&
                 (holds_cfa || value != return_address)) {
        // The frame is realigned, or holds the CFA.
        return {Location::kAtExpression, column,
                expressions.Add(RegisterPlus(value.base, value.offset))};
      }
    }
    if (value.base < kMaxRegisters && value == Value::Initial(value.base))
      return {Location::kInRegister, column, value.base};
    return {Location::kUndefined, column};
  };
  Rule rule = {
      .method = Method::kCode,
      .cfa_is_expression = holds_cfa,
      .cfa_register = cfa.base,
      .cfa_offset = holds_cfa ? expressions.Add(RegisterPlus(cfa.base, cfa.offset).U8(DW_OP_deref))
                              : cfa.offset,
      .return_address = locate(return_address, arch.return_register())};
  if (rule.return_address.kind == Location::kUndefined) return Rule::Stopping(Stop::kNoRule);
  for (int reg = 0; reg < kMaxRegisters; ++reg) {
    if ((arch.callee_saved & Bit(reg)) && state[reg] != Value::Initial(reg))
      rule.saved.push_back(locate(state[reg], reg));
  }
  // It builds a frame for its caller, which until then is half made.
  if (state[arch.fp].IsOffsetFrom(arch.sp) && arch.frame_record.is_standard)
    return Rule::Stopping(Stop::kNoRule);
  expressions.GiveTo(rule);
  return rule;
}

}  // namespace truestack
