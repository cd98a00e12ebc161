// Names the kernel's addresses, from a vmlinux or a kallsyms that belongs to the recording.
#pragma once

#include "unwind/process/task_table.h"
#include "unwind/symbols/symbol_lists.h"

namespace truestack {

// Those that the user named. Either may be empty.
struct KernelFiles {
  std::string kallsyms;
  std::string vmlinux;
};

class KernelSymbols final : private ModuleFinder {
 public:
  // Everything but `files` outlives it. Nothing is loaded until an address is asked for.
  KernelSymbols(KernelFiles files, const FileSearch& search, const TaskTable& tasks, Warn warn);

  struct Linked {
    const Module* vmlinux;
    uint64_t address;
  };
  // `module` is what was mapped at `address`, or null.
  std::optional<Linked> FindInVmlinux(const Module* module, uint64_t address);
  std::optional<FrameName> FindInKallsyms(const Module* module, uint64_t address);

  // The file that names come from. Empty if there is none.
  const std::string& Source();

 private:
  FoundFile FindFile(const Module& module) override;
  std::unique_ptr<ElfFile> FindDebugFile(const Module&) override { return nullptr; }
  std::unique_ptr<ElfFile> FindSharedDebugFile(const ElfFile&) override { return nullptr; }

  void Load();
  void LoadKallsyms();
  Paths KallsymsPaths() const;

  KernelFiles files_;
  const FileSearch& search_;
  const TaskTable& tasks_;
  Warn warn_;
  bool is_loaded_ = false;
  bool has_refused_kallsyms_ = false;
  std::string source_;
  std::optional<Module> vmlinux_;
  std::unique_ptr<Kallsyms> kallsyms_;
  // How far the recorded kernel was from where each file has it.
  uint64_t vmlinux_slide_ = 0;
  uint64_t kallsyms_slide_ = 0;
};

}  // namespace truestack
