// The sections by which a stripped file leads to its symbols. GDB's manual defines them, under
// "Separate Debug Files" and "MiniDebugInfo".
#pragma once

#include "unwind/elf/elf_file.h"

namespace truestack {

// .gnu_debuglink
struct DebugLink {
  std::string name;
  uint32_t checksum;

  bool Matches(const ElfFile& debug_file) const;
};
std::optional<DebugLink> DebugLinkOf(const ElfFile& file);

// .gnu_debugaltlink: the DWARF that dwz moved out to share it among a package's files.
struct SharedDebugLink {
  std::string path;
  std::string build_id;
};
std::optional<SharedDebugLink> SharedDebugLinkOf(const ElfFile& file);

// .gnu_debugdata: a compressed ELF file of symbols. Null if it is absent or damaged.
std::unique_ptr<ElfFile> MiniDebugInfoOf(const ElfFile& file);

}  // namespace truestack
