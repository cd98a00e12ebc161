#include "golden/audit/analysis/path_judge.h"

#include <dwarf.h>

#include <algorithm>

namespace truestack::audit {
namespace {

// Abstract values can be added to and loaded from. Any other operation would make nonsense of them.
bool OnlyAddsAndLoads(const Rule& rule, int32_t offset, const Architecture& arch) {
  ByteReader block = ByteReader(rule.expressions, arch.byte_order).At(offset);
  for (ByteReader code = block.Slice(block.Uleb()); !code.done();) {
    const uint8_t op = code.U8();
    if ((op >= DW_OP_breg0 && op <= DW_OP_breg31) || op == DW_OP_plus_uconst) {
      code.Uleb();
    } else if (op != DW_OP_deref) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool CanBeJudged(const Rule& rule, const Architecture& arch) {
  const auto is_plain = [&](const Location& place) {
    return place.kind < Location::kAtExpression || OnlyAddsAndLoads(rule, place.operand, arch);
  };
  if (rule.stop) return rule.stop == Stop::kBadTable;
  // As in longjmp, the CFA is a buffer with the registers of the frame that is jumped to.
  const bool is_in_buffer = rule.Find(arch.sp) != nullptr && !arch.has_thumb() &&
                            !rule.cfa_is_expression && rule.cfa_register != arch.sp &&
                            rule.cfa_register != arch.fp;
  return !rule.is_signal_frame && !is_in_buffer && is_plain(rule.return_address) &&
         std::ranges::all_of(rule.saved, is_plain) &&
         (!rule.cfa_is_expression || OnlyAddsAndLoads(rule, rule.cfa_offset, arch));
}

void PathJudge::JudgeAt(uint64_t address, const TableRow& row, PathState& state, Moment moment,
                        bool cfa_has_moved) {
  if (!CanBeJudged(row.rule, arch_)) return;
  const PathState::View view(state, moment != kBefore);
  Judgement judgement = Judge(row, view);
  const bool is_cfa_unknown = (judgement.unknown & Bit(kCfaItem)) != 0;
  if (is_cfa_unknown && moment != kInTableForCalls &&
      (cfa_has_moved || ((state.wrong & Bit(kCfaItem)) &&
                         last_wrong_cfa_ == std::pair(row.rule.cfa_register, row.rule.cfa_offset))))
    judgement.wrong |= Bit(kCfaItem);
  Items suspected = InPlace(row, judgement.unknown);
  ForEachItem(judgement.unknown & (kRegisterItems | Bit(kReturnItem)), [&](int item) {
    const bool is_elsewhere =
        ClaimOf(row.rule, item, kept_).is_slot() && !is_cfa_unknown && state.IsInSomeSlot(item);
    if (is_elsewhere || ((suspected & Bit(item)) && state.HasDestroyed(item)))
      judgement.wrong |= Bit(item);
  });
  suspected &= ~judgement.wrong;
  state.SetElsewhere(judgement.unknown & ~suspected & ~judgement.wrong);

  const Items before = moment == kInTableForCalls ? 0 : state.wrong | state.suspected;
  if ((judgement.wrong | suspected) != 0) {
    Told& told = told_[{address, moment}];
    const Items origins = (judgement.wrong | suspected) & ~before & ~told.origins;
    const Items fresh = (judgement.wrong & ~told.wrong) | (suspected & ~told.suspected) | origins;
    told = {told.wrong | judgement.wrong, told.origins | origins, told.suspected | suspected};
    const Lapse common = {.address = address,
                          .in_table_for_calls = moment == kInTableForCalls,
                          .during_call = moment != kBefore};
    ForEachLapse(row, view, judgement, fresh, origins, common, [&](const Lapse& lapse) {
      ((suspected & Bit(lapse.item)) ? suspicions_ : lapses_).push_back(lapse);
      if (lapse.is_origin && lapse.actual.kind == Location::kUndefined)
        unsaved_ |= InPlace(row, Bit(lapse.item));
    });
    // What began as a suspicion is borne out.
    confirmed_ |= judgement.wrong & state.suspected;
  }
  if (moment == kInTableForCalls) {
    state.suspected |= suspected;
    return;
  }
  // So it is if the table now has the value in the slot where it was all along.
  confirmed_ |= state.suspected & ~judgement.unknown & ~judgement.wrong &
                (has_table_for_calls_ ? 0 : UINT64_MAX);
  state.suspected = suspected | (has_table_for_calls_ ? state.suspected : 0);
  state.wrong = judgement.wrong;
  state.sound_row = (state.wrong | state.suspected) == 0 ? &row : nullptr;
  if (judgement.wrong & Bit(kCfaItem))
    last_wrong_cfa_ = {row.rule.cfa_register, row.rule.cfa_offset};
  if (is_cfa_unknown && moment == kBefore) Learn(row, state);
}

void PathJudge::JudgeBeyond(uint64_t address, const TableRow& row, PathState state) {
  const size_t suspicions = suspicions_.size();
  JudgeAt(address, row, state, kBefore);
  suspicions_.resize(suspicions);
}

void PathJudge::JudgeScratch(uint64_t address, const TableRow& row, const PathState& state) {
  const Rule& rule = row.rule;
  const auto is_scratch = [&](int reg) {
    return reg < kMaxRegisters && !(Bit(reg) & (arch_.callee_saved | Bit(arch_.sp)));
  };
  const auto is_in_scratch = [&](const Location& place) {
    return place.kind == Location::kInRegister && is_scratch(place.operand);
  };
  if (!CanBeJudged(rule, arch_)) return;
  Items items = !rule.cfa_is_expression && is_scratch(rule.cfa_register) ? Bit(kCfaItem) : 0;
  if (is_in_scratch(rule.return_address)) items |= Bit(kReturnItem);
  for (const Location& place : rule.saved) {
    if (is_in_scratch(place) && kept_.ItemOf(place.reg) >= 0) items |= Bit(kept_.ItemOf(place.reg));
  }
  Told& told = told_[{address, kDuringCall}];
  items &= ~std::exchange(told.wrong, told.wrong | items);
  ForEachLapse(row, PathState::View(state, true), {}, items, items,
               {.address = address, .during_call = true, .is_in_scratch = true},
               [&](const Lapse& lapse) { lapses_.push_back(lapse); });
}

bool PathJudge::Suits(const TableRow& row, const PathState& state) const {
  if (!CanBeJudged(row.rule, arch_)) return true;
  const Judgement judgement = Judge(row, PathState::View(state, false));
  return (judgement.wrong & ~state.wrong) == 0 &&
         (InPlace(row, judgement.unknown) & ~state.suspected) == 0;
}

void PathJudge::Learn(const TableRow& row, PathState& state) const {
  const Rule& rule = row.rule;
  if (rule.stop || rule.cfa_is_expression ||
      !(Bit(rule.cfa_register) & (arch_.callee_saved | Bit(arch_.sp))) ||
      (state.wrong & Bit(kCfaItem)) || PathState::View(state, false).Now(rule.cfa_register))
    return;
  state.machine.Assign(rule.cfa_register,
                       CfaAtEntry(arch_).Plus(int64_t{arch_.register_save_area} - rule.cfa_offset));
}

Items PathJudge::InPlace(const TableRow& row, Items items) const {
  Items in_place = 0;
  ForEachItem(row.rule.stop ? 0 : items & (kRegisterItems | Bit(kReturnItem)), [&](int item) {
    if (item >= kFirstRegisterItem + std::ssize(kept_.all())) return;
    const Location claim = ClaimOf(row.rule, item, kept_);
    const bool is_field = item != kReturnItem && kept_.OfItem(item).field_shift;
    if (claim.kind == Location::kInRegister &&
        (claim.operand == claim.reg || item == kReturnItem) && !is_field)
      in_place |= Bit(item);
  });
  return in_place;
}

// A register with an unknown value may hold the caller's after all. It did not if the function
// later loads that value into it.
void PathJudge::Confirm(const Meaning& meaning, PathState& state) {
  ForEachItem(state.suspected, [&](int item) {
    // LR may still have a return address that the table says is in another register.
    if (!state.HasKept(item) || (item == kReturnItem && !(meaning.sets & arch_.lr_mask()))) return;
    confirmed_ |= Bit(item);
    state.suspected &= ~Bit(item);
  });
}

void PathJudge::NoteReturn(const PathState& state) {
  returns_ = true;
  for (size_t i = 0; i + 1 < kept_.all().size(); ++i) {
    const int item = static_cast<int>(kFirstRegisterItem + i);
    if (((state.wrong | state.suspected) & Bit(item)) && !state.HasKept(item))
      not_kept_ |= Bit(item);
  }
}

void PathJudge::GoBackTo(Mark mark) {
  lapses_.resize(mark.lapses);
  suspicions_.resize(mark.suspicions);
  confirmed_ = mark.confirmed;
}

Items PathJudge::Finish(bool is_private, std::vector<Lapse>& lapses) && {
  // A function that never returns loads nothing back, but it saved the register for a reason.
  for (const Lapse& lapse : suspicions_) {
    if (!returns_ && lapse.is_origin && lapse.actual.is_slot()) confirmed_ |= Bit(lapse.item);
  }
  for (const Lapse& lapse : suspicions_) {
    if (confirmed_ & Bit(lapse.item)) lapses_.push_back(lapse);
  }
  const bool has_own_convention = is_private && not_kept_ != 0;
  const Items dropped =
      has_own_convention || !returns_ ? (not_kept_ | unsaved_) & kRegisterItems : 0;
  std::erase_if(lapses_, [&](const Lapse& lapse) { return (dropped & Bit(lapse.item)) != 0; });
  lapses = std::move(lapses_);
  return dropped;
}

}  // namespace truestack::audit
