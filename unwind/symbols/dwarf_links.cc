#include "unwind/symbols/dwarf_links.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include <filesystem>
#include <vector>

#include "unwind/io/regular_file.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

// libdw takes a relative name from where the file really is.
fs::path FolderOf(const std::string& path) {
  std::error_code absent;
  return fs::canonical(path, absent).parent_path();
}

std::string TextOf(Dwarf_Die& die, int name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr(&die, name, &attribute));
  return text == nullptr ? "" : text;
}

bool LinksToSpecialFileFrom(Dwarf* dwarf, const fs::path& folder) {
  const char* name = nullptr;
  const void* build_id = nullptr;
  return dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &build_id) > 0 && IsSpecialFile(folder / name);
}

}  // namespace

bool LinksToSpecialFile(Dwarf* dwarf, const std::string& path) {
  return LinksToSpecialFileFrom(dwarf, FolderOf(path));
}

std::optional<Dwarf_Die> SplitUnitOf(Dwarf_Die unit, const std::string& path) {
  uint8_t type = 0;
  dwarf_cu_info(unit.cu, nullptr, &type, nullptr, nullptr, nullptr, nullptr, nullptr);
  if (type != DW_UT_skeleton) return std::nullopt;
  std::vector<fs::path> candidates;
  for (const int attribute : {DW_AT_dwo_name, DW_AT_GNU_dwo_name}) {
    if (!dwarf_hasattr(&unit, attribute)) continue;
    const std::string name = TextOf(unit, attribute);
    candidates.push_back(FolderOf(path) / name);
    candidates.push_back(FolderOf(path) / TextOf(unit, DW_AT_comp_dir) / name);
  }
  for (const fs::path& candidate : candidates) {
    if (IsSpecialFile(candidate)) return std::nullopt;
  }
  Dwarf_Die split = {};
  dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
  if (split.addr == nullptr) return std::nullopt;
  for (const fs::path& candidate : candidates) {
    if (LinksToSpecialFileFrom(dwarf_cu_getdwarf(split.cu), FolderOf(candidate)))
      return std::nullopt;
  }
  return split;
}

}  // namespace truestack
