// The flags that say where files are and how to unwind, which `script` and `check` share.
#pragma once

#include "tools/cli/file_flags.h"
#include "unwind/engine/stack.h"

namespace truestack::cli {

class EngineFlags {
 public:
  // Adds them after `flags`.
  std::vector<Flag> After(std::vector<Flag> flags);

  absl::StatusOr<FileSearch> Search() const { return search_.Search(); }
  absl::StatusOr<MethodSet> Methods() const;

 private:
  SearchFlags search_;
  std::optional<std::string> methods_;
};

}  // namespace truestack::cli
