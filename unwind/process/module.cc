#include "unwind/process/module.h"

#include "unwind/elf/build_identity.h"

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

Module::Module(ModuleIdentity identity, ModuleFinder& finder, FileRange first_mapping)
    : identity_(std::move(identity)),
      first_mapping_(first_mapping),
      names_file_(NamesFile(identity_.path)),
      is_jit_dump_(names_file_ && IsPathOfJitDump(identity_.path)),
      finder_(finder) {}

const ElfFile* Module::debug_file() const {
  if (file() == nullptr) return nullptr;
  return debug_file_.Get([this] { return finder_.FindDebugFile(*this); }).get();
}

const ElfFile* Module::shared_debug_file() const {
  if (file() == nullptr) return nullptr;
  return shared_debug_file_.Get([this] { return finder_.FindSharedDebugFile(*dwarf_file()); })
      .get();
}

const ElfFile* Module::mini_debug_info() const {
  if (file() == nullptr) return nullptr;
  return mini_debug_info_.Get([this] { return MiniDebugInfoOf(*file()); }).get();
}

const JitDump* Module::jit_dump() const {
  return jit_dump_.Get([this] { return finder_.FindJitDump(*this); }).get();
}

const GoFunctions* Module::go_functions() const {
  if (file() == nullptr) return nullptr;
  return go_functions_.Get([this] { return GoFunctions::Of(*file()); }).get();
}

const SymbolTable& Module::symbols() const {
  return symbols_.Get([this] { return LoadSymbols(); });
}

SymbolTable Module::LoadSymbols() const {
  if (file() == nullptr) return {{}, 0};
  std::vector<ElfSymbol> merged;
  for (const ElfFile* source : {file(), debug_file(), mini_debug_info()}) {
    if (source == nullptr) continue;
    std::vector<ElfSymbol> more = source->CodeSymbols();
    if (merged.empty()) std::swap(merged, more);
    merged.insert(merged.end(), more.begin(), more.end());
  }
  if (go_functions() != nullptr && !dwarf_file()->HasSection(".symtab")) {
    const std::vector<ElfSymbol> more = go_functions()->Symbols();
    merged.insert(merged.end(), more.begin(), more.end());
  }
  return {std::move(merged), file()->machine()};
}

}  // namespace truestack
