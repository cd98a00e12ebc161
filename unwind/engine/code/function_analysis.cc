#include "unwind/engine/code/function_analysis.h"

#include <algorithm>

namespace truestack {
namespace {

std::optional<int32_t> CfaFrom(int reg, const Architecture& arch, const AbstractState& state) {
  if (!state[reg].IsOffsetFrom(arch.sp)) return std::nullopt;
  return CfaAtEntry(arch).offset - state[reg].offset;
}

FrameLinks LinksOf(const Architecture& arch, const AbstractState& state) {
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
  }
  return links;
}

// A slot comes first: some callees, such as i686's PC thunks, do not keep every register.
Location Locate(Value value, int reg, const Architecture& arch, const AbstractState& state) {
  const auto column = static_cast<uint8_t>(reg);
  const Value sp = state[arch.sp];
  const std::optional<int32_t> slot = state.FindSlot(value, arch.sp);
  if (slot && (!sp.IsOffsetFrom(arch.sp) || *slot >= sp.offset)) {
    return {Location::kAtCfa, column, *slot - CfaAtEntry(arch).offset};
  }
  if (state[reg] == value) return {Location::kInRegister, column, reg};
  for (int other = 0; other < kMaxRegisters; ++other) {
    if (state[other] == value) return {Location::kInRegister, column, other};
  }
  return {Location::kUndefined, column};
}

Rule RuleOf(const Architecture& arch, const AbstractState& state, bool trust_sp) {
  Rule rule = {.method = Method::kCode};
  // After alloca or a realignment, some other register holds the way back.
  int base = trust_sp && CfaFrom(arch.sp, arch, state) ? arch.sp : kNoRegister;
  for (const uint64_t candidates : {Bit(arch.fp), arch.callee_saved, ~Bit(arch.sp)}) {
    for (int reg = 0; reg < kMaxRegisters && base == kNoRegister; ++reg) {
      if ((candidates & Bit(reg)) && (trust_sp || reg == arch.fp) && CfaFrom(reg, arch, state))
        base = reg;
    }
  }
  rule.return_address =
      Locate(ReturnAddressAtEntry(arch), arch.has_lr() ? arch.lr : arch.pc, arch, state);
  if (base == kNoRegister || rule.return_address.kind == Location::kUndefined) {
    return Rule::Stopping(Stop::kAmbiguousCode);
  }
  rule.cfa_register = base;
  rule.cfa_offset = *CfaFrom(base, arch, state);
  for (int reg = 0; reg < kMaxRegisters; ++reg) {
    if (!(arch.callee_saved & Bit(reg))) continue;
    const Location location = Locate(Value::Initial(reg), reg, arch, state);
    if (location.kind != Location::kInRegister || location.operand != reg)
      rule.saved.push_back(location);
  }
  return rule;
}

bool IsSame(const Rule& a, const Rule& b) {
  return a.stop == b.stop && a.cfa_register == b.cfa_register && a.cfa_offset == b.cfa_offset &&
         a.return_address == b.return_address && a.saved == b.saved;
}

}  // namespace

FunctionAnalysis::FunctionAnalysis(const Architecture& arch, const FunctionFlow& flow)
    : callees_(flow.callees),
      has_tail_call_(flow.has_tail_call),
      has_cold_part_(flow.has_cold_part),
      is_sound_(!flow.returns_astray) {
  if (flow.at_dispatch) dispatch_rule_ = RuleOf(arch, *flow.at_dispatch, !flow.returns_astray);
  for (auto node = flow.nodes.begin(); node != flow.nodes.end();) {
    // A sample does not tell which way the conditions went, so all ways must agree.
    const uint64_t address = node->first.at.address;
    const uint64_t end = address + (node->second.instruction ? node->second.instruction->size : 1);
    AbstractState state = node->second.state;
    while (++node != flow.nodes.end() && node->first.at.address == address)
      state.Join(node->second.state);

    Row row = {address, end, RuleOf(arch, state, !flow.returns_astray), LinksOf(arch, state)};
    if (flow.returns_astray) row.links.cfa_from_sp.reset();
    makes_frame_record_ |= row.links.frame_pointer == FrameLinks::kOwnRecord;
    if (!rows_.empty() && rows_.back().end == address && rows_.back().links == row.links &&
        IsSame(rows_.back().rule, row.rule)) {
      rows_.back().end = end;
    } else {
      rows_.push_back(std::move(row));
    }
  }
}

const FunctionAnalysis::Row* FunctionAnalysis::Find(uint64_t address) const {
  const auto after = std::upper_bound(rows_.begin(), rows_.end(), address,
                                      [](uint64_t at, const Row& row) { return at < row.start; });
  return after != rows_.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

}  // namespace truestack
