// Tells whether two ELF files come from one build: a stripped file and its debug files, or a file
// with no build ID and the one that was recorded. GDB's manual defines the links, under "Separate
// Debug Files" and "MiniDebugInfo".
#pragma once

#include <string>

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

// An excerpt of a file holds that file's digest in this section, and then passes for it.
inline constexpr char kDigestSection[] = ".truestack.digest";

// Stands in for a build ID, and like one is not changed by stripping. It is three hashes: of the
// loaded bytes, the symbols, and .debug_frame. docs/formats.md defines them.
std::string DigestOf(const ElfFile& file);

bool DigestMatches(std::string_view recorded, const ElfFile& file);

}  // namespace truestack
