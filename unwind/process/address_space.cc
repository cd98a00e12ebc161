#include "unwind/process/address_space.h"

#include <atomic>

namespace truestack {

const Mapping* AddressSpace::Find(uint64_t address) const {
  const auto found = by_end_.upper_bound(address);
  return found != by_end_.end() && found->second.start <= address ? &found->second : nullptr;
}

void AddressSpace::Map(const Mapping& mapping) {
  if (mapping.start >= mapping.end) return;
  Unmap(mapping.start, mapping.end);
  by_end_[mapping.end] = mapping;
  Changed();
}

void AddressSpace::Unmap(uint64_t start, uint64_t end) {
  if (start >= end) return;
  for (auto next = by_end_.upper_bound(start); next != by_end_.end() && next->second.start < end;) {
    const Mapping old = next->second;
    next = by_end_.erase(next);
    if (old.start < start)
      by_end_[start] = {old.start, start, old.file_offset, old.module, old.mapped_by};
    if (old.end > end)
      by_end_[old.end] = {end, old.end, old.OffsetOf(end), old.module, old.mapped_by};
    Changed();
  }
}

void AddressSpace::Changed() {
  static std::atomic<uint64_t> versions = 0;
  version_ = ++versions;
}

}  // namespace truestack
