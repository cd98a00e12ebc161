#include "unwind/engine/resolve/code_rules.h"

#include <algorithm>

#include "unwind/engine/code/arm_state.h"
#include "unwind/engine/code/epilogue.h"
#include "unwind/engine/code/state_rule.h"

namespace truestack {
namespace {

// Combines what the ARM and the Thumb reading of the same bytes give.
Rule Agree(const Rule& a, const Rule& b) {
  if (a.stop == Stop::kNoRule || (b.stop && b.stop != Stop::kNoRule)) return b;
  if (a.stop || b.stop) return a;
  const bool same = a.cfa_register == b.cfa_register && a.cfa_offset == b.cfa_offset &&
                    a.return_address == b.return_address &&
                    AsText(a.expressions) == AsText(b.expressions);
  return same ? a : Rule::OneOf(a, b);
}

// An epilogue that loads the frame pointer before it moves SP leaves the old slot in the frame. A
// rule that named it would hide that a table can no longer be based on that register.
Rule WithoutRestoredFramePointer(const Architecture& arch, const FunctionAnalysis::Row& row) {
  Rule rule = row.rule;
  const auto slot = std::ranges::find(rule.saved, arch.fp, &Location::reg);
  if (arch.has_lr() && row.links.frame_pointer == FrameLinks::kInherited &&
      slot != rule.saved.end() && !rule.may_be_overwritten)
    rule.saved.erase(slot);
  return rule;
}

}  // namespace

std::vector<CodeAddress> CodeRules::Readings(const CodePoint& point) const {
  if (point.is_return_address || !code_.arch().has_thumb()) return {point.at};
  const uint64_t address = point.at.address;
  const FunctionSymbol* symbol = module_.symbols().Find(address);
  if (symbol != nullptr && !symbol->is_label && !code_.IsInPlt(address) && address % 4 == 0)
    return {{address, symbol->thumb}};
  const PossibleStates states = PossibleStatesAt(code_, address);
  std::vector<CodeAddress> readings;
  if (states.thumb) readings.push_back({address, true});
  if (states.arm) readings.push_back({address, false});
  return readings;
}

// A reading that a prologue reaches rules out one that none does.
std::vector<CodeAddress> CodeRules::LikelyReadings(const CodePoint& point) {
  std::vector<CodeAddress> readings = Readings(point);
  const auto is_reached = [&](CodeAddress at) { return enclosing_.Find({at}).row != nullptr; };
  if (readings.size() < 2 || is_reached(readings[0]) == is_reached(readings[1])) return readings;
  return {readings[is_reached(readings[0]) ? 0 : 1]};
}

const FunctionAnalysis::Row* CodeRules::RowAt(const CodePoint& point) {
  const std::vector<CodeAddress> readings = LikelyReadings(point);
  return readings.size() == 1 ? enclosing_.Find({readings[0], point.is_return_address}).row
                              : nullptr;
}

Rule CodeRules::RuleAt(const CodePoint& point) {
  const FunctionAnalysis::Row* row = functions_.RowAt(point.instruction());
  if (row != nullptr && !row->rule.stop) return row->rule;

  Rule rule = Rule::Stopping(Stop::kNoRule);
  for (const CodeAddress& at : LikelyReadings(point))
    rule = Agree(rule, RuleOfReading({at, point.is_return_address}));
  return rule;
}

SearchResult CodeRules::Search(const CodePoint& from, SearchDepth depth, const Rule* dispatch) {
  const auto is_entry = [&](CodeAddress target) {
    const std::optional<FunctionBounds> bounds = functions_.BoundsAround(target.address);
    return bounds && bounds->entry == target;
  };
  Rule at_call;
  const auto rule_at = [&](CodeAddress at) -> const Rule* {
    if (const FunctionAnalysis::Row* row = enclosing_.Find({at}).row) return &row->rule;
    const std::optional<DecodedInstruction> instruction = code_.Decode(at);
    if (instruction && instruction->flow == Flow::kIndirectJump) return dispatch;
    if (!instruction || instruction->flow != Flow::kCall) return nullptr;
    // No entry leads to a landing pad, but the exception table holds at its last call.
    at_call = functions_.tables().ExidxRuleAt(at.address);
    return &at_call;
  };
  return SearchForReturn(callees_, from.at, from.is_return_address, depth, {is_entry, rule_at});
}

// Some code is entered, and left, only by computed jumps, as an interpreter's handlers are. But a
// function with no frame that ends in an indirect tail call looks the same.
Rule CodeRules::RuleAmongJumps(const CodePoint& point, const EnclosingFunctions::Found& enclosing,
                               const SearchResult& far) {
  const Architecture& arch = code_.arch();
  if (!far.rule.stop) return arch.has_thumb() ? Agree(far.rule, *enclosing.dispatch) : far.rule;
  const bool may_be_tail_call = far.jumps_without_frame_change && !point.is_return_address &&
                                (arch.has_thumb() ? far.is_veneer : !enclosing.follows_call);
  // Only x86 moves SP between a dispatch and the next, to pass arguments.
  const Rule rule = arch.has_lr() ? Agree(far.rule, *enclosing.dispatch)
                                  : Search(point, SearchDepth::kPastCalls, enclosing.dispatch).rule;
  return may_be_tail_call ? Rule::OneOf(rule, RuleAtEntry(arch)) : rule;
}

// From the surest evidence to the least sure.
Rule CodeRules::RuleOfReading(const CodePoint& point) {
  const Architecture& arch = code_.arch();
  const SearchResult near = Search(point, SearchDepth::kUpToCalls);
  // A call that never returns has a return address too, and what lies there means nothing.
  if (!point.is_return_address && near.rule.stop != Stop::kNoRule) return near.rule;
  const EnclosingFunctions::Found enclosing = enclosing_.Find(point);
  if (enclosing.row != nullptr && !enclosing.row->rule.stop) return enclosing.row->rule;

  const SearchResult far = Search(point, SearchDepth::kPastCalls);
  if (far.rule.stop && !point.is_return_address && EndsInTailCall(point.at, far))
    return RuleAtEntry(arch);
  const bool returns_by_lr = !far.rule.stop && !far.rule.return_address.is_slot();
  if (enclosing.row == nullptr && enclosing.dispatch != nullptr && !far.saves_link_register &&
      !returns_by_lr)
    return RuleAmongJumps(point, enclosing, far);
  if (far.rule.stop != Stop::kNoRule) return far.rule;
  if (far.saves_link_register) return RuleAtEntry(arch);
  if (!far.jumps_without_frame_change && enclosing.row == nullptr && !arch.has_lr())
    return Search(point, SearchDepth::kToLandmark).rule;
  if (!enclosing.is_outside) return far.rule;
  // No frame encloses the code, so this is a veneer, or a wrapper that ends in a tail call.
  if (far.jumps_without_frame_change && !(arch.has_lr() && code_.CallBefore(point.at)))
    return RuleAtEntry(arch);
  // clone calls a new thread's function, and then exits.
  return arch.has_thumb() && point.is_return_address && far.meets_syscall
             ? Rule::Stopping(Stop::kOutermost)
             : far.rule;
}

Rule CodeRules::CertainRuleAt(uint64_t address) {
  const FunctionAnalysis::Row* row = functions_.PrologueRowAt(address);
  if (row != nullptr && !row->rule.stop) return WithoutRestoredFramePointer(code_.arch(), *row);
  const std::vector<CodeAddress> readings = Readings({{address}});
  if (readings.size() != 1) return Rule::Stopping(Stop::kNoRule);
  const SearchResult near = Search({readings[0]}, SearchDepth::kUpToCalls);
  return near.rule.stop && EndsInTailCall(readings[0], near) ? RuleAtEntry(code_.arch())
                                                             : near.rule;
}

// Only the way here tells the indirect tail call that ends an epilogue from a switch.
bool CodeRules::EndsInTailCall(CodeAddress at, const SearchResult& ahead) const {
  return ahead.jumps_without_frame_change && FollowsEpilogue(code_, at);
}

Rule CodeRules::RuleAfterCall(const CodePoint& point) {
  const FunctionAnalysis::Row* row = functions_.RowAt(point.instruction());
  return row != nullptr ? row->rule : Search(point, SearchDepth::kUpToCalls).rule;
}

}  // namespace truestack
