// Tells the builds of a file apart where it has no build ID. As with one, stripping changes
// nothing.
#pragma once

#include <string>

#include "unwind/elf/elf_file.h"

namespace truestack {

// An excerpt of a file holds that file's digest in this section, and then passes for it.
inline constexpr char kDigestSection[] = ".truestack.digest";

// Three hashes: of the loaded bytes, the symbols, and .debug_frame. docs/formats.md defines them.
std::string DigestOf(const ElfFile& file);

bool DigestMatches(std::string_view recorded, const ElfFile& file);

}  // namespace truestack
