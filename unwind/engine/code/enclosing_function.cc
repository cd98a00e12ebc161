#include "unwind/engine/code/enclosing_function.h"

#include <algorithm>

namespace truestack {
namespace {

// A shrink-wrapped function has several prologues, and each reaches only a part of it.
constexpr int kFunctionsToTry = 3;
constexpr uint64_t kBlockSize = 512;
// Decoding x86 from the middle of an instruction falls into step well within this.
constexpr uint64_t kRunUp = 64;

}  // namespace

EnclosingFunctions::Found EnclosingFunctions::Find(const CodePoint& point) {
  if (code_.IsInPlt(point.at.address)) return {};
  if (const std::optional<FunctionBounds> bounds = functions_.BoundsAround(point.instruction())) {
    const FunctionAnalysis& function = functions_.Analyze(*bounds);
    // An entry of hand-written code may lead to only a part of what its symbol covers.
    const Found own = {.row = function.Find(point.instruction()),
                       .dispatch = function.dispatch_rule(),
                       .evidence = Evidence::kFromEntry};
    if (own.row != nullptr || own.dispatch != nullptr) return own;
  }
  const auto [found, is_new] = found_.try_emplace({point.at, point.is_return_address});
  if (is_new)
    found->second =
        code_.habits().has_data_among_code ? FromPrologues(point) : FromStarts(point.instruction());
  return found->second;
}

EnclosingFunctions::Found EnclosingFunctions::FromPrologues(const CodePoint& point) {
  Found found;
  int sound = 0;
  code_.idioms().ForEachPrologue(point.at, [&](CodeAddress entry) {
    if (entry.address > point.instruction()) return true;
    const FunctionAnalysis& function = functions_.AnalyzeFrom(entry);
    if (!function.is_sound()) return true;
    const FunctionAnalysis::Row* row = function.Find(point.instruction());
    // A literal can look like a push. The code after it then never returns, but jumps back into its
    // function, whose own prologue overrules it.
    const bool is_doubtful = !function.returns() && function.jumps_out_with_frame();
    if (row != nullptr && (found.row == nullptr || !is_doubtful)) found.row = row;
    if (sound == 0) found.dispatch = function.dispatch_rule();
    if (row != nullptr && is_doubtful) return true;
    return ++sound < kFunctionsToTry && row == nullptr;
  });
  found.is_outside = found.row == nullptr && found.dispatch == nullptr;
  return found;
}

// A start whose returns add up is surely a function's. One that never returns has only its prologue
// to vouch for it, so an earlier start that also leads to the address overrules it.
EnclosingFunctions::Found EnclosingFunctions::FromStarts(uint64_t address) {
  constexpr int kStartsToTry = 256;
  const uint64_t limit = address - std::min(address, kMaxPrologueDistance);
  Found found;
  std::optional<uint64_t> start = StartAtOrBefore(address, limit);
  for (int tries = 0, whole = 0; start && tries < kStartsToTry && whole < kFunctionsToTry;
       ++tries) {
    const FunctionAnalysis& function = functions_.AnalyzeFrom({*start});
    const FunctionAnalysis::Row* row = function.Find(address);
    if (row != nullptr && tries == 0) found.follows_call = row->rule.stop.has_value();
    // A block in mid-function pushes arguments too, and then jumps back into its function.
    const bool has_prologue = function.opens_frame() && !function.jumps_out_with_frame();
    if (function.is_sound() && (function.returns() || has_prologue)) {
      if (row != nullptr) found.row = row;
      if (row != nullptr && function.returns()) break;
      if (function.opens_frame() && whole == 0) found.dispatch = function.dispatch_rule();
      whole += function.opens_frame() ? 1 : 0;
    }
    const bool is_described = functions_.IsDescribed(*start);
    found.is_outside = whole > 0 || is_described;
    if (*start == limit || is_described) break;
    start = StartAtOrBefore(*start - 1, limit);
  }
  found.is_outside &= found.row == nullptr && found.dispatch == nullptr;
  return found;
}

std::optional<uint64_t> EnclosingFunctions::StartAtOrBefore(uint64_t address, uint64_t limit) {
  for (uint64_t block = address / kBlockSize + 1; block-- > limit / kBlockSize;) {
    const std::vector<uint64_t>& starts = StartsInBlock(block);
    const auto after = std::upper_bound(starts.begin(), starts.end(), address);
    if (after != starts.begin())
      return after[-1] >= limit ? std::optional(after[-1]) : std::nullopt;
  }
  return std::nullopt;
}

const std::vector<uint64_t>& EnclosingFunctions::StartsInBlock(uint64_t block) {
  const auto [found, is_new] = starts_by_block_.try_emplace(block);
  const uint64_t start = block * kBlockSize;
  bool after_end = false;
  for (uint64_t address = start - std::min(start, kRunUp);
       is_new && address < start + kBlockSize;) {
    const std::optional<DecodedInstruction> instruction = code_.Decode({address});
    // Linkers fill the space between sections with zeros.
    if (!instruction ||
        (after_end && code_.BytesAt(address)[0] == 0 && code_.habits().decodes_zeros)) {
      after_end = true;
      ++address;
      continue;
    }
    const Flow flow = instruction->flow;
    if (after_end && flow != Flow::kTrap && address >= start) found->second.push_back(address);
    after_end = flow == Flow::kCall ? !callees_.EffectOf(*instruction).returns
                                    : flow != Flow::kNext && flow != Flow::kBranch;
    address += instruction->size;
  }
  return found->second;
}

}  // namespace truestack
