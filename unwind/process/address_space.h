// The code that one process has mapped at one moment.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "unwind/process/module.h"

namespace truestack {

struct Mapping {
  uint64_t start;
  uint64_t end;
  uint64_t file_offset;
  const Module* module;
  int32_t mapped_by = 0;  // A process, which may be an ancestor.

  uint64_t OffsetOf(uint64_t address) const { return address - start + file_offset; }
};

// A copy shares the mappings until one of the two changes, so it costs next to nothing.
class AddressSpace {
 public:
  // Spaces with the same version have the same mappings, so it can key a cache.
  uint64_t version() const { return version_; }

  const Mapping* Find(uint64_t address) const;
  // The bits of a return address that say where it is. A signature fills all that the kernel has no
  // use for, which on aarch64 may be those from 36 up. No mapping reaches them.
  uint64_t ReturnAddressMask(const Architecture& arch) const {
    return arch.code_address_mask & (arch.signing_after == nullptr ? UINT64_MAX : used_bits_);
  }
  // The file in which the process lists the code that it generates, or null.
  const Module* jit_dump() const { return jit_dump_; }
  const std::map<uint64_t, Mapping>& by_end() const { return *by_end_; }

  // Replaces whatever it overlaps.
  void Map(const Mapping& mapping);
  void Unmap(uint64_t start, uint64_t end);

 private:
  using Mappings = std::map<uint64_t, Mapping>;

  Mappings& Change();

  std::shared_ptr<Mappings> by_end_ = std::make_shared<Mappings>();
  uint64_t version_ = 0;
  uint64_t used_bits_ = (uint64_t{1} << 36) - 1;
  const Module* jit_dump_ = nullptr;
};

}  // namespace truestack
