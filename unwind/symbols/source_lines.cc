#include "unwind/symbols/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <optional>

#include "unwind/io/memory_room.h"
#include "unwind/io/regular_file.h"
#include "unwind/symbols/dwarf_package.h"
#include "unwind/symbols/frame_name.h"
#include "unwind/symbols/range_index.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

using DieIndex = RangeIndex<Dwarf_Die>;
using DwarfHandle = std::unique_ptr<Dwarf, int (*)(Dwarf*)>;

// Damaged DWARF can nest without end.
constexpr int kMaxDepth = 256;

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

// libdw opens files by itself, with paths from the DWARF, and would wait for ever on a FIFO. This
// is for the file that dwz moved part of `dwarf` to.
bool LinksToSpecialFile(Dwarf* dwarf, const fs::path& folder) {
  const char* name = nullptr;
  const void* build_id = nullptr;
  return dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &build_id) > 0 && IsSpecialFile(folder / name);
}

// With -gsplit-dwarf, a unit's entries are in a .dwo file or in a package of them.
bool IsSkeleton(const Dwarf_Die& unit) {
  uint8_t type = 0;
  dwarf_cu_info(unit.cu, nullptr, &type, nullptr, nullptr, nullptr, nullptr, nullptr);
  return type == DW_UT_skeleton;
}

// Beside the file, or else where that was when perf copied it to its cache. Each unit's ID is
// checked, so a stale package does no harm.
std::unique_ptr<ElfFile> PackageOf(const Module& module) {
  for (const std::string& path :
       {module.dwarf_file()->path(), module.file()->path(), module.path()}) {
    if (auto package = ElfFile::Open(path + ".dwp"); package.ok()) return *std::move(package);
  }
  return nullptr;
}

// libdw finds and checks a .dwo file. `path` is that of the file which holds `unit`.
std::optional<Dwarf_Die> SplitUnitOf(Dwarf_Die unit, const std::string& path) {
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
    if (LinksToSpecialFile(dwarf_cu_getdwarf(split.cu), FolderOf(candidate))) return std::nullopt;
  }
  return split;
}

// libdw's own handler exits with 1, which means that a check failed.
__attribute__((noreturn)) void OnLackOfMemory() { RunOutOfMemory(); }

DwarfHandle OpenDwarf(const ElfFile* file, Dwarf* shared) {
  if (file == nullptr) return {nullptr, dwarf_end};
  errno = 0;
  DwarfHandle dwarf(dwarf_begin_elf(file->HandleForLibdw(), DWARF_C_READ, nullptr), dwarf_end);
  ExpectNoFailedAllocation();
  if (dwarf == nullptr) return dwarf;
  dwarf_new_oom_handler(dwarf.get(), OnLackOfMemory);
  if (shared != nullptr) {
    dwarf_setalt(dwarf.get(), shared);
  } else if (LinksToSpecialFile(dwarf.get(), FolderOf(file->path()))) {
    dwarf.reset();
  }
  return dwarf;
}

// `packaged` is the entry's unit, or null if that is in no package.
CodeRanges RangesOf(Dwarf_Die& die, const PackagedUnit* packaged) {
  if (packaged != nullptr) return packaged->RangesOf(die);
  CodeRanges ranges;
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;)
    ranges.emplace_back(start, end);
  return ranges;
}

void AddRanges(Dwarf_Die& die, const PackagedUnit* packaged, std::vector<DieIndex::Range>& ranges) {
  for (const auto& [start, end] : RangesOf(die, packaged)) {
    // Linkers move the ranges of discarded code to 0.
    if (start != 0 && start < end) ranges.push_back({start, end, die});
  }
}

// A function's entry may be inside a namespace, a class or, for a lambda, another function.
void AddFunctions(Dwarf_Die& parent, const PackagedUnit* packaged, int depth,
                  std::vector<DieIndex::Range>& ranges) {
  Dwarf_Die die;
  if (depth > kMaxDepth || dwarf_child(&parent, &die) != 0) return;
  do {
    const int tag = dwarf_tag(&die);
    if (tag == DW_TAG_subprogram) AddRanges(die, packaged, ranges);
    if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
      AddFunctions(die, packaged, depth + 1, ranges);
  } while (dwarf_siblingof(&die, &die) == 0);
}

// Innermost first.
std::vector<Dwarf_Die> InlinedCallsAt(Dwarf_Die die, const PackagedUnit* packaged,
                                      uint64_t address) {
  const auto has_address = [&](const auto& range) {
    return range.first <= address && address < range.second;
  };
  std::vector<Dwarf_Die> calls;
  for (bool more = dwarf_child(&die, &die) == 0; more;) {
    const int tag = dwarf_tag(&die);
    const bool holds = (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
                       std::ranges::any_of(RangesOf(die, packaged), has_address);
    if (holds && tag == DW_TAG_inlined_subroutine) calls.insert(calls.begin(), die);
    more = (holds ? dwarf_child(&die, &die) : dwarf_siblingof(&die, &die)) == 0;
  }
  return calls;
}

std::string FunctionName(Dwarf_Die& die) {
  Dwarf_Attribute attribute;
  for (const int kind : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const char* name = dwarf_formstring(dwarf_attr_integrate(&die, kind, &attribute)))
      return Demangle(name);
  }
  return "[unknown]";
}

SourceLine LineAt(Dwarf_Die unit, uint64_t address) {
  Dwarf_Line* row = dwarf_getsrc_die(&unit, address);
  const char* file = dwarf_linesrc(row, nullptr, nullptr);
  int line = 0;
  if (file == nullptr || dwarf_lineno(row, &line) != 0) return {};
  return {file, line};
}

SourceLine CallSite(Dwarf_Die unit, Dwarf_Die& call) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  Dwarf_Word line = 0;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr(&call, DW_AT_call_file, &attribute), &number) != 0 ||
      dwarf_formudata(dwarf_attr(&call, DW_AT_call_line, &attribute), &line) != 0 ||
      dwarf_getsrcfiles(&unit, &files, nullptr) != 0) {
    return {};
  }
  const char* file = dwarf_filesrc(files, number, nullptr, nullptr);
  return file == nullptr ? SourceLine{} : SourceLine{file, static_cast<int>(line)};
}

SourcePlace PlaceInGo(const GoFunctions& go, uint64_t address, SourceLines::Wanted wanted) {
  SourcePlace place;
  const std::vector<GoSource> sources = go.SourcesAt(address);
  for (const GoSource& source : sources) {
    if (wanted.lines) place.source = {source.file, source.line};
    if (!wanted.inlined || &source == &sources.back()) break;
    place.inlined.push_back({std::string(source.function), place.source});
  }
  return place;
}

}  // namespace

struct SourceLines::Index {
  struct Unit {
    std::unique_ptr<PackagedUnit> packaged;
    DieIndex functions;
  };

  explicit Index(const Module& module)
      : module(module),
        go(module.go_functions()),
        file(module.dwarf_file()),
        shared(OpenDwarf(module.shared_debug_file(), nullptr)),
        dwarf(OpenDwarf(file, shared.get())) {}

  const Unit& Read(Dwarf_Die root) {
    const auto [entry, is_new] = read_units.try_emplace(root.cu);
    Unit& unit = entry->second;
    if (!is_new) return unit;
    if (IsSkeleton(root)) {
      if (!package) package = PackageOf(module);
      if (*package != nullptr) unit.packaged = PackagedUnit::Open(**package, *file, root);
      root = unit.packaged != nullptr ? unit.packaged->root()
                                      : SplitUnitOf(root, file->path()).value_or(root);
    }
    std::vector<DieIndex::Range> ranges;
    AddFunctions(root, unit.packaged.get(), 0, ranges);
    unit.functions = DieIndex(std::move(ranges));
    return unit;
  }

  const Module& module;
  const GoFunctions* go;
  const ElfFile* file;
  DwarfHandle shared;
  DwarfHandle dwarf;
  std::optional<std::unique_ptr<ElfFile>> package;  // Once it has been looked for.
  DieIndex units;
  std::map<Dwarf_CU*, Unit> read_units;
};

SourceLines::SourceLines(const Module& module) : index_(std::make_unique<Index>(module)) {
  Dwarf* dwarf = index_->dwarf.get();
  if (dwarf == nullptr) return;
  // libdw's own lookup needs .debug_aranges, which clang does not write.
  std::vector<DieIndex::Range> ranges;
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;)
    AddRanges(die, nullptr, ranges);
  index_->units = DieIndex(std::move(ranges));
}

SourceLines::~SourceLines() = default;

bool SourceLines::Covers(uint64_t address) const {
  return index_->go != nullptr || index_->units.Find(address) != nullptr;
}

std::string SourceLines::DirectoryAround(uint64_t address) const {
  const DieIndex::Range* unit = index_->units.Find(address);
  if (unit == nullptr) return "";
  Dwarf_Die die = unit->value;
  return TextOf(die, DW_AT_comp_dir);
}

SourcePlace SourceLines::Find(uint64_t address, Wanted wanted) {
  SourcePlace place;
  const DieIndex::Range* unit = index_->units.Find(address);
  if (unit == nullptr)
    return index_->go == nullptr ? place : PlaceInGo(*index_->go, address, wanted);
  if (wanted.lines) place.source = LineAt(unit->value, address);
  if (!wanted.inlined) return place;
  const auto& [packaged, functions] = index_->Read(unit->value);
  const DieIndex::Range* function = functions.Find(address);
  if (function == nullptr) return place;
  for (Dwarf_Die& call : InlinedCallsAt(function->value, packaged.get(), address)) {
    place.inlined.push_back({FunctionName(call), place.source});
    if (wanted.lines) place.source = CallSite(unit->value, call);
  }
  return place;
}

}  // namespace truestack
