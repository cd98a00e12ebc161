// Expands a compressed section in libelf's place. Debian 12's cannot expand zstd, and takes three
// times as long over zlib.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <memory>

namespace truestack {

// Makes such a section look plain to libelf and libdw from now on. The result holds its bytes, and
// must last as long as the file is open. It is null if the section is damaged or of another kind.
std::unique_ptr<uint8_t[]> ExpandIfCompressed(Elf* elf, Elf_Scn* section);

}  // namespace truestack
