// Keeps the text that a format made of each frame or name, in bounded memory.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "unwind/output/sample_printer.h"

namespace truestack {

inline constexpr size_t kMaxCachedText = 16 << 20;

template <typename Key>
class TextCache {
 public:
  // `render` runs only if the text is not held. The result lasts until the next call.
  template <typename Lookup, typename Render>
  const std::string& Get(const Lookup& key, Render render) {
    if (const auto found = texts_.find(key); found != texts_.end()) return found->second;
    if (bytes_ > kMaxCachedText) {
      texts_.clear();
      bytes_ = 0;
    }
    const std::string& text = texts_.emplace(key, render()).first->second;
    bytes_ += text.capacity() + 2 * sizeof(*texts_.begin());  // The table may be half empty.
    return text;
  }

 private:
  absl::flat_hash_map<Key, std::string> texts_;
  size_t bytes_ = 0;
};

class NameTexts {
 public:
  template <typename Render>
  const std::string& Get(std::string_view name, Render render) {
    return texts_.Get(absl::string_view(name.data(), name.size()), render);
  }

 private:
  TextCache<std::string> texts_;
};

// For the frames of one unwinder.
class FrameTexts {
 public:
  // `style` is whatever the text depends on besides the location, which `render` is given. The
  // result lasts until the next call.
  template <typename Render>
  std::string_view Get(const UnwoundSample& sample, const Frame& frame, uint32_t style,
                       Render render) {
    if (frame.place < by_place_.size()) {
      const Extent held = by_place_[frame.place];
      if (held.size != 0 && held.style == style) [[likely]]
        return {texts_.data() + held.start, held.size};
    }
    return GetByLocation(sample, frame, style, render);
  }

 private:
  struct Extent {
    uint32_t start;
    uint32_t size;
    uint32_t style;
  };

  struct Key {
    CodeLocation location;
    uint32_t style;

    bool operator==(const Key&) const = default;

    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const Key& key) {
      return Hash::combine(std::move(hash), key.location.module, key.location.position,
                           key.location.pid);
    }
  };

  template <typename Render>
  [[gnu::noinline]] std::string_view GetByLocation(const UnwoundSample& sample, const Frame& frame,
                                                   uint32_t style, Render render) {
    const CodeLocation location = sample.LocationOf(frame);
    // The name of generated code depends on the process too.
    const bool goes_by_place = frame.place != 0 && location.kind == CodeLocation::kFile;
    if (goes_by_place && (frame.place >= by_place_.size() || by_place_[frame.place].size == 0))
      return Keep(frame.place, style, render(location));
    return by_location_.Get(Key{location, style}, [&] { return std::string(render(location)); });
  }

  std::string_view Keep(uint32_t place, uint32_t style, std::string_view text) {
    if (texts_.size() + text.size() > kMaxCachedText) {
      texts_.clear();
      by_place_.clear();
    }
    // Untouched room costs no memory, and growing a large text would copy it.
    if (texts_.size() > kMaxCachedText / 256) texts_.reserve(kMaxCachedText);
    if (place >= by_place_.size()) by_place_.resize(place + 1);
    by_place_[place] = {static_cast<uint32_t>(texts_.size()), static_cast<uint32_t>(text.size()),
                        style};
    return std::string_view(texts_.append(text)).substr(by_place_[place].start);
  }

  std::vector<Extent> by_place_;
  std::string texts_;
  TextCache<Key> by_location_;
};

}  // namespace truestack
