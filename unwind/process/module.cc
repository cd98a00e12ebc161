#include "unwind/process/module.h"

#include "unwind/elf/debug_links.h"

namespace truestack {
namespace {

bool NamesFile(std::string_view path) {
  // The kernel gives these names to memory that no file on any disk stands behind.
  for (const char* prefix :
       {"//", "/dev/zero", "/dev/ashmem", "/anon_hugepage", "/SYSV", "/memfd:"}) {
    if (path.starts_with(prefix)) return false;
  }
  return path.starts_with('/') || path == kVdsoPath;
}

}  // namespace

Module::Module(ModuleIdentity identity, ModuleFinder& finder)
    : identity_(std::move(identity)), names_file_(NamesFile(identity_.path)), finder_(finder) {}

const FoundFile& Module::found() const {
  if (!found_) found_ = finder_.FindFile(*this);
  return *found_;
}

const ElfFile* Module::debug_file() const {
  if (!debug_file_) debug_file_ = file() == nullptr ? nullptr : finder_.FindDebugFile(*this);
  return debug_file_->get();
}

const ElfFile* Module::shared_debug_file() const {
  if (!shared_debug_file_)
    shared_debug_file_ = file() == nullptr ? nullptr : finder_.FindSharedDebugFile(*dwarf_file());
  return shared_debug_file_->get();
}

const SymbolTable& Module::symbols() const {
  if (symbols_) return *symbols_;
  if (file() == nullptr) return symbols_.emplace(std::vector<ElfSymbol>(), 0);
  mini_debug_info_ = MiniDebugInfoOf(*file());
  std::vector<ElfSymbol> merged;
  const ElfFile* embedded = mini_debug_info_.get();
  for (const ElfFile* source : {file(), debug_file(), embedded}) {
    if (source == nullptr) continue;
    const std::vector<ElfSymbol> more = source->CodeSymbols();
    merged.insert(merged.end(), more.begin(), more.end());
  }
  return symbols_.emplace(std::move(merged), file()->machine());
}

}  // namespace truestack
