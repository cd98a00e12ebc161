// Shortens the search of a long sorted list of addresses, most of whose steps would miss the cache.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace truestack {

// How many of the entries before `end` have a key of at most `limit`, if those before `begin` do.
template <typename KeyAt>
size_t CountUpTo(size_t end, uint64_t limit, KeyAt key_at, size_t begin = 0) {
  while (begin < end) {
    const size_t middle = begin + (end - begin) / 2;
    if (key_at(middle) <= limit) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

class AddressBuckets {
 public:
  AddressBuckets() = default;
  // It stays empty if the keys are not sorted, so that it never changes an answer.
  template <typename KeyAt>
  AddressBuckets(size_t size, KeyAt key_at) {
    if (size < 2 || size > UINT32_MAX || key_at(size - 1) < key_at(0)) return;
    lowest_ = key_at(0);
    const uint64_t highest = key_at(size - 1);
    shift_ = std::min<int>(std::bit_width((highest - lowest_) / size), 63);
    firsts_.reserve(((highest - lowest_) >> shift_) + 2);
    for (uint64_t index = 0, last = lowest_; index < size; ++index) {
      const uint64_t key = key_at(index);
      if (key < last || key > highest) {
        firsts_.clear();
        return;
      }
      last = key;
      while (firsts_.size() <= (key - lowest_) >> shift_) firsts_.push_back(index);
    }
    firsts_.push_back(size);
  }

  // As the function of this name, for the list that it was made of.
  template <typename KeyAt>
  size_t CountUpTo(size_t size, uint64_t limit, KeyAt key_at) const {
    const uint64_t bucket = (limit - lowest_) >> shift_;
    if (firsts_.empty() || limit < lowest_ || bucket >= firsts_.size() - 1)
      return truestack::CountUpTo(size, limit, key_at);
    return truestack::CountUpTo(firsts_[bucket + 1], limit, key_at, firsts_[bucket]);
  }

 private:
  uint64_t lowest_ = 0;
  int shift_ = 0;
  std::vector<uint32_t> firsts_;  // The first entry that is not below each bucket.
};

}  // namespace truestack
