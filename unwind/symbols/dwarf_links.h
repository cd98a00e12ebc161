// Guards the files that libdw opens by itself. It takes their paths from the DWARF, and would wait
// for ever on a FIFO. `path` is that of the file which holds the DWARF.
#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <string>

namespace truestack {

// Whether the file that dwz moved part of it to is no regular file. It must then not be read.
bool LinksToSpecialFile(Dwarf* dwarf, const std::string& path);

// With -gsplit-dwarf, a unit's entries are in a .dwo file, which libdw finds and checks.
std::optional<Dwarf_Die> SplitUnitOf(Dwarf_Die unit, const std::string& path);

}  // namespace truestack
