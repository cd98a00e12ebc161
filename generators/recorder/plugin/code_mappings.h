// The guest's executable mappings, and the files that are really behind them.
//
// The path that a guest opens is no guide: QEMU looks in the sysroot, and silently falls back to
// the host. The host kernel's view of QEMU's own address space is.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace truestack {

struct CodeMapping {
  uint64_t start;
  uint64_t end;
  uint64_t file_offset;
  std::string path;
  bool executable = true;

  bool operator==(const CodeMapping&) const = default;
};

// `with_data` adds the other mappings of the same files. perf records those in dwarf mode, and
// reads unwind tables through them.
std::vector<CodeMapping> ReadCodeMappings(bool with_data);

}  // namespace truestack
