#include "golden/audit/analysis/instruction_cache.h"

namespace truestack::audit {

const Meaning& InstructionCache::Decode(CodeAddress at, uint64_t word) {
  // Longer ones have an address or a large constant in them, and seldom repeat.
  constexpr int kLongestShared = 5;
  if (others_used_ == others_.size()) others_.push_back(std::make_unique<std::optional<Meaning>>());
  Meaning& meaning = others_[others_used_]->emplace(code_, at);
  const bool is_short_branch = meaning.size == 2 && meaning.instruction->targets.size() == 1 &&
                               meaning.instruction->flow != Flow::kCall;
  if (word != 0 && (meaning.is_plain || is_short_branch) && meaning.size <= kLongestShared) {
    const uint64_t key = KeyOf(word, LastSizeOf(word) = meaning.size);
    const size_t place = Hash(key, kEntryBits);
    if (Entry& entry = entries_[place]; entry.round != round_) {
      entry = {key, round_};
      return shared_[place].emplace(std::move(meaning));
    }
  }
  ++others_used_;
  return meaning;
}

}  // namespace truestack::audit
