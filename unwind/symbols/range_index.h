// Finds which of many address ranges holds an address.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace truestack {

// Where ranges overlap, only the last to start at or before the address is tried.
template <typename Value>
class RangeIndex {
 public:
  struct Range {
    uint64_t start;
    uint64_t end;
    Value value;
  };

  RangeIndex() = default;
  explicit RangeIndex(std::vector<Range> ranges) : ranges_(std::move(ranges)) {
    const auto is_lower = [](const Range& a, const Range& b) { return a.start < b.start; };
    // A list such as kallsyms is sorted but for its end.
    const auto rest = std::is_sorted_until(ranges_.begin(), ranges_.end(), is_lower);
    std::stable_sort(rest, ranges_.end(), is_lower);
    std::inplace_merge(ranges_.begin(), rest, ranges_.end(), is_lower);
  }

  const Range* Find(uint64_t address) const {
    const auto after =
        std::upper_bound(ranges_.begin(), ranges_.end(), address,
                         [](uint64_t at, const Range& range) { return at < range.start; });
    return after == ranges_.begin() || address >= after[-1].end ? nullptr : &after[-1];
  }

 private:
  std::vector<Range> ranges_;
};

}  // namespace truestack
