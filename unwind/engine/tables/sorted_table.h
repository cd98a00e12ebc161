// Binary search in a table that stays encoded in its file.
#pragma once

#include <cstddef>
#include <cstdint>

namespace truestack {

// How many of the `size` entries have a key of at most `limit`.
template <typename KeyAt>
size_t CountUpTo(size_t size, uint64_t limit, KeyAt key_at) {
  size_t count = 0;
  while (count < size) {
    const size_t middle = count + (size - count) / 2;
    if (key_at(middle) <= limit) {
      count = middle + 1;
    } else {
      size = middle;
    }
  }
  return count;
}

}  // namespace truestack
