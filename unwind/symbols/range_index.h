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
    std::stable_sort(ranges_.begin(), ranges_.end(),
                     [](const Range& a, const Range& b) { return a.start < b.start; });
  }

  bool empty() const { return ranges_.empty(); }

  const Range* Find(uint64_t address) const {
    const Range* last = LastUpTo(address);
    return last == nullptr || address >= last->end ? nullptr : last;
  }
  // The one that is tried.
  const Range* LastUpTo(uint64_t address) const {
    const auto after = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
    return after == ranges_.begin() ? nullptr : &after[-1];
  }

 private:
  std::vector<Range> ranges_;
};

}  // namespace truestack
