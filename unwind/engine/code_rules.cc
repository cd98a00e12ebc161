#include "unwind/engine/code_rules.h"

#include "unwind/engine/code/arm_state.h"
#include "unwind/engine/code/prologue_search.h"

namespace truestack {
namespace {

Rule RuleAtEntry(const Architecture& arch) {
  const auto lr = static_cast<uint8_t>(arch.lr);
  return {.method = Method::kCode,
          .cfa_register = static_cast<uint8_t>(arch.sp),
          .return_address = {Location::kInRegister, lr, lr}};
}

// Combines what the ARM and the Thumb reading of the same bytes give.
Rule Agree(const Rule& a, const Rule& b) {
  if (a.stop == Stop::kNoRule || (b.stop && b.stop != Stop::kNoRule)) return b;
  if (a.stop || b.stop) return a;
  const bool same = a.cfa_register == b.cfa_register && a.cfa_offset == b.cfa_offset &&
                    a.return_address == b.return_address;
  return same ? a : Rule::Stopping(Stop::kAmbiguousCode);
}

}  // namespace

std::vector<CodeAddress> CodeRules::Readings(const CodePoint& point) const {
  if (point.is_return_address || !code_.arch().has_thumb()) return {point.at};
  const uint64_t address = point.at.address;
  const FunctionSymbol* symbol = module_.symbols().Find(address);
  if (symbol != nullptr && !symbol->is_label && !code_.IsInPlt(address))
    return {{address, symbol->thumb}};
  const PossibleStates states = PossibleStatesAt(code_, address);
  std::vector<CodeAddress> readings;
  if (states.thumb) readings.push_back({address, true});
  if (states.arm) readings.push_back({address, false});
  return readings;
}

Rule CodeRules::RuleAt(const CodePoint& point) {
  const FunctionAnalysis::Row* row = functions_.RowAt(point.instruction());
  if (row != nullptr && !row->rule.stop) return row->rule;

  std::vector<CodeAddress> readings = Readings(point);
  // A reading that a prologue reaches, or else one that soon returns, rules out one that does not.
  const auto prefer = [&](const auto& has_evidence) {
    if (readings.size() < 2) return;
    const bool first = has_evidence(readings[0]);
    if (first != has_evidence(readings[1])) readings = {readings[first ? 0 : 1]};
  };
  prefer([&](CodeAddress at) { return FindEnclosing({at}).row != nullptr; });
  prefer([&](CodeAddress at) { return !Search({at}, SearchDepth::kUpToCalls).rule.stop; });

  Rule rule = Rule::Stopping(Stop::kNoRule);
  for (const CodeAddress& at : readings)
    rule = Agree(rule, RuleOfReading({at, point.is_return_address}));
  return rule;
}

SearchResult CodeRules::Search(const CodePoint& from, SearchDepth depth) {
  return SearchForReturn(code_, from.at, from.is_return_address, depth, [&](CodeAddress target) {
    const std::optional<FunctionBounds> bounds = functions_.BoundsAround(target.address);
    return bounds && bounds->entry == target;
  });
}

CodeRules::Enclosing CodeRules::FindEnclosing(const CodePoint& point) {
  // A shrink-wrapped function has several pushes, and each reaches only a part of it.
  constexpr int kSoundFunctionsToTry = 3;
  constexpr int kPushesToTry = 16;
  Enclosing found;
  if (!code_.arch().has_thumb() || code_.IsInPlt(point.at.address)) return found;
  std::optional<CodeAddress> push = point.at;
  for (int tries = 0, sound = 0;
       tries < kPushesToTry && sound < kSoundFunctionsToTry && found.row == nullptr; ++tries) {
    push = FindPushBefore(code_, *push);
    if (!push) break;
    const CodeAddress entry = FindSpillBefore(code_, *push).value_or(*push);
    const FunctionAnalysis& function =
        functions_.Analyze({entry, entry.address + kMaxPrologueDistance});
    if (!function.is_sound()) continue;
    found.row = function.Find(point.instruction());

    if (sound++ == 0) found.dispatch = function.dispatch_rule();
  }
  return found;
}

// From the surest evidence to the least sure.
Rule CodeRules::RuleOfReading(const CodePoint& point) {
  const Architecture& arch = code_.arch();
  const SearchResult near = Search(point, SearchDepth::kUpToCalls);
  // A call that never returns has a return address too, and what lies there means nothing.
  if (!point.is_return_address && near.rule.stop != Stop::kNoRule) return near.rule;
  const Enclosing enclosing = FindEnclosing(point);
  if (enclosing.row != nullptr && !enclosing.row->rule.stop) return enclosing.row->rule;

  const SearchResult far = Search(point, SearchDepth::kPastCalls);
  // The handlers of an interpreter are entered, and left, by computed jumps.
  const bool returns_by_lr = !far.rule.stop && !far.rule.return_address.is_slot();
  if (enclosing.dispatch != nullptr && !far.saves_link_register && !returns_by_lr)
    return Agree(far.rule, *enclosing.dispatch);
  if (far.rule.stop != Stop::kNoRule) return far.rule;
  if (far.saves_link_register) return RuleAtEntry(arch);
  if (!arch.has_thumb() || enclosing.row != nullptr) return far.rule;
  // No frame encloses the code, so this is a veneer, or a wrapper that ends in a tail call.
  if (far.jumps_without_frame_change) return RuleAtEntry(arch);
  // clone calls a new thread's function, and then exits.
  return point.is_return_address && far.meets_syscall ? Rule::Stopping(Stop::kOutermost) : far.rule;
}

Rule CodeRules::CertainRuleAt(uint64_t address) {
  const FunctionAnalysis::Row* row = functions_.PrologueRowAt(address);
  if (row != nullptr && !row->rule.stop) return row->rule;
  Rule rule = Rule::Stopping(Stop::kNoRule);
  const std::vector<CodeAddress> readings = Readings({{address}});
  if (readings.size() == 1) rule = Search({readings[0]}, SearchDepth::kUpToCalls).rule;
  return rule;
}

}  // namespace truestack
