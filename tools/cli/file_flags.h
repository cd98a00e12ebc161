// The flags that say where a recording's binaries and kernel symbols are.
#pragma once

#include "tools/cli/command.h"
#include "unwind/symbols/kernel_symbols.h"

namespace truestack::cli {

class SearchFlags {
 public:
  // Adds them after `flags`.
  std::vector<Flag> After(std::vector<Flag> flags);
  absl::StatusOr<FileSearch> Search() const;

 private:
  FileSearch search_;
};

class KernelFlags {
 public:
  std::vector<Flag> After(std::vector<Flag> flags);
  absl::StatusOr<KernelFiles> Files() const;

 private:
  KernelFiles files_;
};

}  // namespace truestack::cli
