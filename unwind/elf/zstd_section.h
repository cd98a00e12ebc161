// Sections that are compressed with zstd, which Debian 12's libelf cannot expand.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <vector>

namespace truestack {

// Makes such a section look plain to libelf and libdw from now on. The result holds its bytes, and
// must last as long as the file is open. It is empty if the section is damaged or of another kind.
std::vector<uint8_t> ExpandIfZstd(Elf* elf, Elf_Scn* section);

}  // namespace truestack
