// A set of addresses, as ranges that neither overlap nor touch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace truestack {

class AddressRanges {
 public:
  void Add(uint64_t start, uint64_t end) {
    if (start >= end) return;
    auto next = starts_by_end_.lower_bound(start);
    for (; next != starts_by_end_.end() && next->second <= end; next = starts_by_end_.erase(next)) {
      start = std::min(start, next->second);
      end = std::max(end, next->first);
    }
    starts_by_end_[end] = start;
  }

  void RemoveRangeEndingAt(uint64_t end) { starts_by_end_.erase(end); }

  bool Overlaps(uint64_t start, uint64_t end) const {
    const auto next = starts_by_end_.upper_bound(start);
    return start < end && next != starts_by_end_.end() && next->second < end;
  }

  // Calls `visit(start, end)` for each part that lies within the bounds.
  template <typename Visitor>
  void ForEachWithin(uint64_t start, uint64_t end, Visitor visit) const {
    for (auto next = starts_by_end_.upper_bound(start);
         start < end && next != starts_by_end_.end() && next->second < end; ++next) {
      visit(std::max(start, next->second), std::min(end, next->first));
    }
  }

 private:
  std::map<uint64_t, uint64_t> starts_by_end_;
};

}  // namespace truestack
