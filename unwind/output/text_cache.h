// Keeps the text that a format made of each frame or name, in bounded memory.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "unwind/symbols/symbolizer.h"

namespace truestack {

template <typename Key>
class TextCache {
 public:
  // `render` runs only if the text is not held. The result lasts until the next call.
  template <typename Render>
  const std::string& Get(const Key& key, Render render) {
    if (const auto found = texts_.find(key); found != texts_.end()) return found->second;
    if (bytes_ > kMaxBytes) {
      texts_.clear();
      bytes_ = 0;
    }
    const std::string& text = texts_.emplace(key, render()).first->second;
    bytes_ += text.capacity() + 2 * sizeof(*texts_.begin());  // The table may be half empty.
    return text;
  }

 private:
  static constexpr size_t kMaxBytes = 16 << 20;

  absl::flat_hash_map<Key, std::string> texts_;
  size_t bytes_ = 0;
};

struct FrameKey {
  CodeLocation location;
  uint32_t style = 0;  // Whatever else the text depends on.

  bool operator==(const FrameKey&) const = default;

  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const FrameKey& key) {
    return Hash::combine(std::move(hash), key.location.module, key.location.position,
                         key.location.pid);
  }
};

using FrameTexts = TextCache<FrameKey>;
using NameTexts = TextCache<std::string>;

}  // namespace truestack
