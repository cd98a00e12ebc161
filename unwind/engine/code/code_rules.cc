#include "unwind/engine/code/code_rules.h"

#include <algorithm>

#include "unwind/engine/code/state_rule.h"

namespace truestack {
namespace {

// Combines two rules, of which one is true.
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
Rule WithoutRestoredFramePointer(const CodeReader& code, const FunctionAnalysis::Row& row) {
  Rule rule = row.rule;
  if (code.arch().back_chain) return rule;  // Its links are about SP.
  const auto slot = std::ranges::find(rule.saved, code.arch().fp, &Location::reg);
  if (code.habits().restores_before_release && row.links.frame_pointer == FrameLinks::kInherited &&
      slot != rule.saved.end() && !rule.may_be_overwritten)
    rule.saved.erase(slot);
  return rule;
}

}  // namespace

// The analyses of one address, in one instruction set, where no known entry gives its rule.
class CodeRules::Inquiry {
 public:
  Inquiry(CodeRules& rules, const CodePoint& point)
      : rules_(rules), code_(rules.code_), arch_(code_.arch()), point_(point) {}

  // From the surest to the least sure. The first that has an answer wins.
  Rule Run() {
    using enum Evidence;
    static constexpr std::pair<EvidenceSet, Answer (Inquiry::*)()> kAnalyses[] = {
        {kToReturn, &Inquiry::ToReturn},
        {{}, &Inquiry::FromStart},
        {kTailCall, &Inquiry::AtTailCall},
        {kDispatchedCode, &Inquiry::AmongJumps},
        {kToReturnPastCalls, &Inquiry::ToReturnPastCalls},
        {kBeforePrologue, &Inquiry::BeforePrologue},
        {kToLandmark, &Inquiry::ToLandmark},
        {kVeneer, &Inquiry::InVeneer},
        {kThreadExit, &Inquiry::AtThreadExit},
    };
    for (const auto& [name, analysis] : kAnalyses) {
      if (Answer rule = (this->*analysis)()) return std::move(*rule).Using(name);
    }
    return Rule::Stopping(Stop::kNoRule);
  }

 private:
  using Answer = std::optional<Rule>;

  static Answer IfAny(const Rule& rule) { return rule.stop == Stop::kNoRule ? Answer() : rule; }

  // What the epilogue will do is certain. But a call that never returns has a return address too,
  // and what lies there means nothing.
  Answer ToReturn() {
    if (point_.is_return_address) return std::nullopt;
    return IfAny(rules_.Search(point_, SearchDepth::kUpToCalls).rule);
  }

  // The start's code flows here, and behaves like a function's.
  Answer FromStart() {
    const FunctionAnalysis::Row* row = enclosing().row;
    if (row == nullptr || row->rule.stop) return std::nullopt;
    return row->rule.Using(enclosing().evidence);
  }

  // The frame has just been released, and nothing changes it before the jump.
  Answer AtTailCall() {
    if (!far().rule.stop || point_.is_return_address || !rules_.EndsInTailCall(point_.at, far()))
      return std::nullopt;
    return RuleAtEntry(arch_);
  }

  // Some code is entered, and left, only by computed jumps, as an interpreter's handlers are. It
  // has the frame of the jumps that dispatch to it. A function with no frame that ends in an
  // indirect tail call looks the same, so then the walk is given both rules.
  Answer AmongJumps() {
    const Rule* dispatch = enclosing().dispatch;
    const Rule& ahead = far().rule;
    const bool returns_by_lr = !ahead.stop && !ahead.return_address.is_slot();
    if (enclosing().row != nullptr || dispatch == nullptr || far().saves_link_register ||
        returns_by_lr)
      return std::nullopt;
    const Habits& habits = code_.habits();
    // The way to that return may have led through data.
    if (!ahead.stop) return habits.has_data_among_code ? Agree(ahead, *dispatch) : ahead;
    const bool may_be_tail_call =
        far().jumps_without_frame_change && !point_.is_return_address &&
        (habits.veneer_register != kNoRegister ? far().is_veneer : !enclosing().follows_call);
    const Rule rule = habits.pushes_arguments
                          ? rules_.Search(point_, SearchDepth::kPastCalls, dispatch).rule
                          : Agree(ahead, *dispatch);
    return may_be_tail_call ? Rule::OneOf(rule, RuleAtEntry(arch_)) : rule;
  }

  // Only calls whose callees may return are crossed, and paths with as few must agree.
  Answer ToReturnPastCalls() { return IfAny(far().rule); }

  // LR is saved only while it holds the return address, and before any frame is in use.
  Answer BeforePrologue() { return far().saves_link_register ? RuleAtEntry(arch_) : Answer(); }

  // A cold part may never return, and SP moves in it. But it jumps back into its function, where
  // the rule is known.
  Answer ToLandmark() {
    if (!code_.habits().pushes_arguments || far().jumps_without_frame_change ||
        enclosing().row != nullptr)
      return std::nullopt;
    return IfAny(rules_.Search(point_, SearchDepth::kToLandmark).rule);
  }

  // No frame encloses the code and it makes none, so it is a veneer, or a wrapper that ends in a
  // tail call.
  Answer InVeneer() {
    if (!enclosing().is_outside || !far().jumps_without_frame_change ||
        (arch_.has_lr() && FollowsLossOfLr()))
      return std::nullopt;
    return RuleAtEntry(arch_);
  }

  // Whether a call, or a sum that is put in LR, comes just before and leads here.
  bool FollowsLossOfLr() {
    constexpr uint64_t kReach = 64;
    if (code_.CallBefore(point_.at)) return true;
    const uint64_t step = point_.at.thumb ? 2 : arch_.instruction_alignment;
    for (uint64_t back = step; back <= kReach; back += step) {
      const CodeAddress at = {point_.at.address - back, point_.at.thumb};
      const std::optional<DecodedInstruction> before = code_.Decode(at);
      if (!before || !code_.idioms().StartsInstruction(at)) continue;
      const bool loses_lr =
          before->flow == Flow::kCall ||
          std::ranges::any_of(before->operations, [&](const Operation& sum) {
            return sum.kind == Operation::kAdd && sum.reg == arch_.lr && sum.offset != 0;
          });
      if (loses_lr && rules_.functions_.AnalyzeFrom(at).Find(point_.instruction()) != nullptr)
        return true;
    }
    return false;
  }

  // The code has made a call without saving LR, so it cannot return. It makes a system call next.
  Answer AtThreadExit() {
    if (!code_.habits().clone_lacks_table || !enclosing().is_outside || !point_.is_return_address ||
        !far().meets_syscall)
      return std::nullopt;
    return Rule::Stopping(Stop::kOutermost);
  }

  const EnclosingFunctions::Found& enclosing() {
    if (!enclosing_) enclosing_ = rules_.enclosing_.Find(point_);
    return *enclosing_;
  }

  const SearchResult& far() {
    if (!far_) far_ = rules_.Search(point_, SearchDepth::kPastCalls);
    return *far_;
  }

  CodeRules& rules_;
  const CodeReader& code_;
  const Architecture& arch_;
  const CodePoint point_;
  std::optional<EnclosingFunctions::Found> enclosing_;
  std::optional<SearchResult> far_;
};

// A guess is safe as it rules an instruction set out only by a wide margin. Otherwise both are
// read.
Readings CodeRules::ReadingsAt(const CodePoint& point, EvidenceSet& evidence) const {
  if (point.is_return_address || !code_.habits().has_two_instruction_sets) return {point.at};
  const uint64_t address = point.at.address;
  if (address % code_.arch().instruction_alignment == 0 && !code_.IsInPlt(address)) {
    const FunctionSymbol* symbol = module_.symbols().Find(address);
    if (symbol != nullptr && !symbol->is_label) return {CodeAddress{address, symbol->thumb}};
    // Arm's instructions fill whole words.
    const std::optional<TableEntry> entry = functions_.tables().Find(address);
    if (entry && ((entry->start | entry->end) & 2) != 0) return {CodeAddress{address, true}};
    evidence.Add(Evidence::kGuessedInstructionSet);
  }
  return code_.idioms().ReadingsAt(address);
}

// A reading that a prologue reaches rules out one that none does.
Readings CodeRules::LikelyReadingsAt(const CodePoint& point, EvidenceSet& evidence) {
  Readings readings = ReadingsAt(point, evidence);
  const auto is_reached = [&](CodeAddress at) { return enclosing_.Find({at}).row != nullptr; };
  if (readings.size() < 2 || is_reached(readings[0]) == is_reached(readings[1])) return readings;
  return {readings[is_reached(readings[0]) ? 0 : 1]};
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
    const std::optional<TableEntry> entry = functions_.tables().FindForCall(at.address);
    if (!entry) return nullptr;
    at_call = entry->RuleAt(at.address);
    return &at_call;
  };
  return SearchForReturn(callees_, from.at, from.is_return_address, depth, {is_entry, rule_at});
}

// Only the way here tells the indirect tail call that ends an epilogue from a switch.
bool CodeRules::EndsInTailCall(CodeAddress at, const SearchResult& ahead) const {
  return ahead.jumps_without_frame_change && code_.idioms().FollowsEpilogue(at);
}

Rule CodeRules::RuleAt(const CodePoint& point) {
  const FunctionAnalysis::Row* row = functions_.RowAt(point.instruction());
  if (row != nullptr && (!row->rule.stop || row->rule.stop == Stop::kSwitchingStacks))
    return row->rule.Using(Evidence::kFromEntry);

  EvidenceSet guess;
  Rule rule = Rule::Stopping(Stop::kNoRule);
  for (const CodeAddress& at : LikelyReadingsAt(point, guess))
    rule = Agree(rule, Inquiry(*this, {at, point.is_return_address}).Run());
  return std::move(rule).Using(guess);
}

// In a runtime's own conventions a callee may pop its arguments, which loses track of SP. A frame
// record is right either way. But it would also hide a false step before it, so armv7's other kinds
// of record, which no JIT makes, are not preferred.
Rule CodeRules::PreferringRecord(const CodePoint& point) {
  Rule rule = RuleAt(point);
  const Architecture& arch = code_.arch();
  if (rule.stop || rule.cfa_is_expression || rule.cfa_register != arch.sp ||
      !arch.usual_record().is_standard || rule.Find(arch.fp) == nullptr) {
    return rule;
  }
  const std::optional<FrameLinks> links = LinksAt(point);
  if (links && links->cfa_from_sp == rule.cfa_offset && links->cfa_from_fp &&
      *links->cfa_from_fp + rule.return_address.operand == arch.usual_record().return_address) {
    rule.cfa_from_record = links->cfa_from_fp;
  }
  return rule;
}

std::optional<FrameLinks> CodeRules::LinksAt(const CodePoint& point) {
  EvidenceSet guess;
  const Readings readings = LikelyReadingsAt(point, guess);
  if (readings.size() != 1) return std::nullopt;
  const EnclosingFunctions::Found found = enclosing_.Find({readings[0], point.is_return_address});
  if (found.row == nullptr) return std::nullopt;
  FrameLinks links = found.row->links;
  links.evidence = guess;
  links.evidence.Add(found.evidence);
  return links;
}

Rule CodeRules::CertainRuleAt(uint64_t address) {
  const FunctionAnalysis::Row* row = functions_.PrologueRowAt(address);
  if (row != nullptr && !row->rule.stop)
    return WithoutRestoredFramePointer(code_, *row).Using(Evidence::kPrologue);
  EvidenceSet guess;
  const Readings readings = ReadingsAt({{address}}, guess);
  if (readings.size() != 1) return Rule::Stopping(Stop::kNoRule);
  SearchResult near = Search({readings[0]}, SearchDepth::kUpToCalls);
  if (near.rule.stop && EndsInTailCall(readings[0], near))
    return RuleAtEntry(code_.arch()).Using(Evidence::kTailCall).Using(guess);
  if (near.rule.stop == Stop::kNoRule && code_.habits().tables_run_ahead)
    return RuleBeforeCall(address).Using(Evidence::kToFirstCall);
  return std::move(near.rule).Using(Evidence::kToReturn).Using(guess);
}

// Even a table that runs ahead is right at calls, or no exception could be thrown through them.
// The path there has no call on it, and so is certain.
Rule CodeRules::RuleBeforeCall(uint64_t address) {
  Rule at_call;
  const auto rule_at = [&](CodeAddress at) -> const Rule* {
    const std::optional<TableEntry> entry = functions_.tables().Find(at.address);
    if (!entry) return nullptr;
    at_call = entry->RuleAt(at.address);
    const bool is_usable = !at_call.ReturnsThrough(code_.arch().lr) && !at_call.cfa_is_expression;
    return is_usable ? &at_call : nullptr;
  };
  const auto is_entry = [](CodeAddress) { return false; };
  return SearchForReturn(callees_, {address}, /*after_call=*/false, SearchDepth::kToFirstCall,
                         {is_entry, rule_at})
      .rule;
}

Rule CodeRules::RuleAfterCall(const CodePoint& point) {
  const FunctionAnalysis::Row* row = functions_.RowAt(point.instruction());
  return row != nullptr ? row->rule.Using(Evidence::kFromEntry)
                        : Search(point, SearchDepth::kUpToCalls).rule.Using(Evidence::kToReturn);
}

}  // namespace truestack
