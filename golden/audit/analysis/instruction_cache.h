// Decodes a module's instructions for the analysis. Most come thousands of times with the same
// bytes, and those are decoded once.
#pragma once

#include <cstring>
#include <vector>

#include "golden/audit/modules/meaning.h"

namespace truestack::audit {

class InstructionCache {
 public:
  explicit InstructionCache(const CodeReader& code)
      : code_(code), sizes_(1 << kSizeBits), entries_(1 << kEntryBits), shared_(entries_.size()) {}

  // `bytes` start there. The result lasts until the next StartRound().
  const Meaning& At(CodeAddress at, Bytes bytes) {
    if (bytes.size() < sizeof(uint64_t) || at.thumb) return Decode(at, 0);
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), sizeof(word));
    // No instruction starts another, so a wrong guess at the size finds nothing.
    const uint64_t key = KeyOf(word, LastSizeOf(word));
    const size_t place = Hash(key, kEntryBits);
    if (entries_[place].key != key) return Decode(at, word);
    entries_[place].round = round_;
    return *shared_[place];
  }
  void StartRound() {
    ++round_;
    others_used_ = 0;
  }

 private:
  // Any more would not stay in the CPU's cache.
  static constexpr int kEntryBits = 12;
  static constexpr int kSizeBits = 13;

  struct Entry {
    uint64_t key = UINT64_MAX;
    uint64_t round = 0;  // The last that used it.
  };

  static uint64_t KeyOf(uint64_t word, uint64_t size) {
    return (word & ((uint64_t{1} << 8 * size) - 1)) | size << 56;
  }
  static size_t Hash(uint64_t key, int bits) { return key * 0x9e3779b97f4a7c15 >> (64 - bits); }
  uint8_t& LastSizeOf(uint64_t word) { return sizes_[Hash(word & 0xffffff, kSizeBits)]; }
  // With a `word` of 0, it is not shared.
  const Meaning& Decode(CodeAddress at, uint64_t word);

  const CodeReader& code_;
  std::vector<uint8_t> sizes_;  // By the first three bytes.
  std::vector<Entry> entries_;
  std::vector<std::optional<Meaning>> shared_;
  uint64_t round_ = 1;
  // Their room is used again for each function.
  std::vector<std::unique_ptr<std::optional<Meaning>>> others_;
  size_t others_used_ = 0;
};

}  // namespace truestack::audit
