// A file, or other named memory, that a recorded process mapped as code.
#pragma once

#include <atomic>
#include <compare>
#include <memory>
#include <optional>
#include <string>

#include "unwind/elf/elf_file.h"
#include "unwind/elf/go_functions.h"
#include "unwind/elf/symbol_table.h"
#include "unwind/process/jit_dump.h"

namespace truestack {

inline constexpr std::string_view kKernelPath = "[kernel.kallsyms]";
inline constexpr std::string_view kVdsoPath = "[vdso]";
// perf's name for the vDSO of 32-bit tasks under a 64-bit kernel, in its list of build IDs.
inline constexpr std::string_view kCompatVdsoPath = "[vdso32]";

// What a recording says of a module.
struct ModuleIdentity {
  std::string path;
  std::string build_id;  // May be empty.
  bool in_kernel = false;
  int word_size = 0;  // Set for a vDSO, since a kernel has one for each.
  // Set if nothing better tells the files of one path apart.
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t generation = 0;
  uint64_t function_start = 0;  // Set for a function that the kernel generated, which `path` names.

  auto operator<=>(const ModuleIdentity&) const = default;
};

// The part of a file that a process mapped as code. Empty if unknown.
struct FileRange {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// The outcome of the search for a module's file.
struct FoundFile {
  enum Status : uint8_t { kVerified, kUnverified, kRefused, kMissing };

  Status status = kMissing;
  std::unique_ptr<ElfFile> file;
  std::string refusal;          // "PATH: why it will not do".
  bool is_other_build = false;  // What was refused is sound, but is not what was recorded.
};

class Module;

class ModuleFinder {
 public:
  virtual ~ModuleFinder() = default;

  virtual FoundFile FindFile(const Module& module) = 0;
  // These are asked only once the file is found, and may return null.
  virtual std::unique_ptr<ElfFile> FindDebugFile(const Module& module) = 0;
  virtual std::unique_ptr<ElfFile> FindSharedDebugFile(const ElfFile& dwarf_file) = 0;
  virtual std::unique_ptr<JitDump> FindJitDump(const Module& /*module*/) { return nullptr; }
};

// A part of a module that the first thread to need it loads. Loading calls libelf, and one part
// needs another, so a lock for each part could deadlock.
template <typename T>
class LoadedOnce {
 public:
  bool is_loaded() const { return is_loaded_.load(std::memory_order_acquire); }

  template <typename Load>
  const T& Get(Load load) const {
    if (!is_loaded()) [[unlikely]]
      LoadBy(load);
    return *value_;
  }

 private:
  template <typename Load>
  [[gnu::noinline]] void LoadBy(Load load) const {
    const auto lock = LockLibelf();
    if (!value_) value_.emplace(load());
    is_loaded_.store(true, std::memory_order_release);
  }

  mutable std::atomic<bool> is_loaded_ = false;
  mutable std::optional<T> value_;
};

// Everything is loaded on first use: most modules of a recording are never sampled. Threads may
// share one.
class Module {
 public:
  Module(ModuleIdentity identity, ModuleFinder& finder, FileRange first_mapping = {});

  const ModuleIdentity& identity() const { return identity_; }
  const std::string& path() const { return identity_.path; }
  const FileRange& first_mapping() const { return first_mapping_; }
  // False for generated code and the like.
  bool names_file() const { return names_file_; }

  // A JIT maps its jit-PID.dump only so that a recording will name that file.
  bool is_jit_dump() const { return is_jit_dump_; }
  // Null if it was not found.
  const JitDump* jit_dump() const;

  bool was_searched_for() const { return found_.is_loaded(); }
  const FoundFile& found() const {
    return found_.Get([this] { return finder_.FindFile(*this); });
  }
  // Null if it was not found, or is not the file that was recorded.
  const ElfFile* file() const { return found().file.get(); }
  // The separate debug file, or null.
  const ElfFile* debug_file() const;
  // Whichever of those two should hold the DWARF, and what dwz moved out of it. Either may be null.
  const ElfFile* dwarf_file() const { return debug_file() != nullptr ? debug_file() : file(); }
  const ElfFile* shared_debug_file() const;

  // What .gnu_debugdata holds, or null.
  const ElfFile* mini_debug_info() const;

  // Null unless the file has Go code.
  const GoFunctions* go_functions() const;
  // Of the file, its debug file, its MiniDebugInfo and its table of Go functions.
  const SymbolTable& symbols() const;

 private:
  SymbolTable LoadSymbols() const;

  ModuleIdentity identity_;
  FileRange first_mapping_;
  bool names_file_;
  bool is_jit_dump_;
  ModuleFinder& finder_;
  LoadedOnce<FoundFile> found_;
  LoadedOnce<std::unique_ptr<ElfFile>> debug_file_;
  LoadedOnce<std::unique_ptr<ElfFile>> shared_debug_file_;
  LoadedOnce<std::unique_ptr<ElfFile>> mini_debug_info_;
  LoadedOnce<std::unique_ptr<JitDump>> jit_dump_;
  LoadedOnce<std::unique_ptr<GoFunctions>> go_functions_;
  LoadedOnce<SymbolTable> symbols_;
};

}  // namespace truestack
