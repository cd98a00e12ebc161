#include "unwind/process/address_space.h"

#include <atomic>

namespace truestack {

const Mapping* AddressSpace::Find(uint64_t address) const {
  const auto found = by_end_->upper_bound(address);
  return found != by_end_->end() && found->second.start <= address ? &found->second : nullptr;
}

void AddressSpace::Map(const Mapping& mapping) {
  if (mapping.start >= mapping.end) return;
  Unmap(mapping.start, mapping.end);
  Change()[mapping.end] = mapping;
  used_bits_ |= UINT64_MAX >> std::countl_zero((mapping.end - 1) | 1);
  if (mapping.module != nullptr && mapping.module->is_jit_dump()) jit_dump_ = mapping.module;
}

void AddressSpace::Unmap(uint64_t start, uint64_t end) {
  const auto first = by_end_->upper_bound(start);
  if (start >= end || first == by_end_->end() || first->second.start >= end) return;
  Mappings& by_end = Change();
  for (auto next = by_end.upper_bound(start); next != by_end.end() && next->second.start < end;) {
    const Mapping old = next->second;
    next = by_end.erase(next);
    if (old.start < start)
      by_end[start] = {old.start, start, old.file_offset, old.module, old.mapped_by};
    if (old.end > end)
      by_end[old.end] = {end, old.end, old.OffsetOf(end), old.module, old.mapped_by};
  }
}

AddressSpace::Mappings& AddressSpace::Change() {
  static std::atomic<uint64_t> versions = 0;
  version_ = ++versions;
  if (by_end_.use_count() > 1) by_end_ = std::make_shared<Mappings>(*by_end_);
  return *by_end_;
}

}  // namespace truestack
