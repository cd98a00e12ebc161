// The host kernel's view of QEMU's address space, which holds the guest's.
//
// The path that a guest opens is no guide to what it maps: QEMU looks in the sysroot, and silently
// falls back to the host.
#pragma once

#include <string>
#include <vector>

#include "generators/recorder/tracing/emulator.h"

namespace truestack {

inline constexpr std::string_view kAnonymousPath = "//anon";
inline constexpr std::string_view kSignalPagePath = "[sigpage]";

struct HostMapping {
  AddressRange range;
  uint64_t file_offset = 0;
  std::string permissions;  // QEMU runs no guest code directly, so none is executable here.
  std::string path;         // Empty unless it is a file.

  // The part of it that is in `within`, as a recording names it. That part may be empty.
  CodeMapping Part(AddressRange within, bool executable) const;
};

// `process` is its directory under /proc. Addresses count from `guest_base`, which is where the
// guest's address 0 lies.
std::vector<HostMapping> ReadHostMappings(const std::string& process, uint64_t guest_base);

}  // namespace truestack
