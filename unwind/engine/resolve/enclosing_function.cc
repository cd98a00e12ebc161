#include "unwind/engine/resolve/enclosing_function.h"

#include "unwind/engine/code/prologue_search.h"

namespace truestack {
namespace {

// A shrink-wrapped function has several prologues, and each reaches only a part of it.
constexpr int kFunctionsToTry = 3;

}  // namespace

EnclosingFunctions::Found EnclosingFunctions::Find(const CodePoint& point) {
  if (code_.IsInPlt(point.at.address)) return {};
  if (const std::optional<FunctionBounds> bounds = functions_.BoundsAround(point.instruction())) {
    const FunctionAnalysis& function = functions_.Analyze(*bounds);
    // An entry of hand-written code may lead to only a part of what its symbol covers.
    const Found own = {function.Find(point.instruction()), function.dispatch_rule()};
    if (own.row != nullptr || own.dispatch != nullptr) return own;
  }
  const auto [found, is_new] = found_.try_emplace({point.at, point.is_return_address});
  if (is_new)
    found->second = code_.arch().has_thumb() ? FromPushes(point) : FromStarts(point.instruction());
  return found->second;
}

EnclosingFunctions::Found EnclosingFunctions::FromPushes(const CodePoint& point) {
  constexpr int kPushesToTry = 16;
  Found found;
  // A function may have moved SP a few instructions before it pushes LR.
  std::optional<CodeAddress> push =
      CodeAddress{point.at.address + kMaxSpillDistance, point.at.thumb};
  for (int tries = 0, sound = 0;
       tries < kPushesToTry && sound < kFunctionsToTry && found.row == nullptr; ++tries) {
    push = FindPushBefore(code_, *push);
    if (!push) break;
    const CodeAddress entry = FindSpillBefore(code_, *push).value_or(*push);
    if (entry.address > point.instruction()) continue;
    const FunctionAnalysis& function = functions_.AnalyzeFrom(entry);
    if (!function.is_sound()) continue;
    found.row = function.Find(point.instruction());
    if (sound++ == 0) found.dispatch = function.dispatch_rule();
  }
  found.is_outside = found.row == nullptr && found.dispatch == nullptr;
  return found;
}

// A start whose returns add up is surely a function's. One that never returns has only its prologue
// to vouch for it, so an earlier start that also leads to the address overrules it.
EnclosingFunctions::Found EnclosingFunctions::FromStarts(uint64_t address) {
  constexpr int kStartsToTry = 256;
  const uint64_t limit = address - std::min(address, kMaxPrologueDistance);
  Found found;
  std::optional<uint64_t> start = starts_.AtOrBefore(address, limit);
  for (int tries = 0, whole = 0; start && tries < kStartsToTry && whole < kFunctionsToTry;
       ++tries) {
    const FunctionAnalysis& function = functions_.AnalyzeFrom({*start});
    const FunctionAnalysis::Row* row = function.Find(address);
    if (row != nullptr && tries == 0) found.follows_call = row->rule.stop.has_value();
    if (function.is_sound() && (function.returns() || function.opens_frame())) {
      if (row != nullptr) found.row = row;
      if (row != nullptr && function.returns()) break;
      if (function.opens_frame() && whole == 0) found.dispatch = function.dispatch_rule();
      whole += function.opens_frame() ? 1 : 0;
    }
    const bool is_described = functions_.IsDescribed(*start);
    found.is_outside = whole > 0 || is_described;
    if (*start == limit || is_described) break;
    start = starts_.AtOrBefore(*start - 1, limit);
  }
  found.is_outside &= found.row == nullptr && found.dispatch == nullptr;
  return found;
}

}  // namespace truestack
