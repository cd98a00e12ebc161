#include "unwind/engine/code/function_starts.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr uint64_t kBlockSize = 512;
// Decoding x86 from the middle of an instruction falls into step well within this.
constexpr uint64_t kRunUp = 64;

}  // namespace

std::optional<uint64_t> FunctionStarts::AtOrBefore(uint64_t address, uint64_t limit) {
  for (uint64_t block = address / kBlockSize + 1; block-- > limit / kBlockSize;) {
    const std::vector<uint64_t>& starts = InBlock(block);
    const auto after = std::upper_bound(starts.begin(), starts.end(), address);
    if (after != starts.begin())
      return after[-1] >= limit ? std::optional(after[-1]) : std::nullopt;
  }
  return std::nullopt;
}

const std::vector<uint64_t>& FunctionStarts::InBlock(uint64_t block) {
  const auto [found, is_new] = by_block_.try_emplace(block);
  const uint64_t start = block * kBlockSize;
  bool after_end = false;
  for (uint64_t address = start - std::min(start, kRunUp);
       is_new && address < start + kBlockSize;) {
    const std::optional<DecodedInstruction> instruction = callees_.code().Decode({address});
    // Linkers fill the space between sections with zeros.
    if (!instruction || (after_end && callees_.code().file().BytesAt(address)[0] == 0 &&
                         !callees_.code().arch().has_lr())) {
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
