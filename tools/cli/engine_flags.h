// The flags of each command that unwinds: where files are, and which methods to use.
#pragma once

#include "tools/cli/file_flags.h"
#include "unwind/engine/stack.h"

namespace truestack::cli {

class EngineFlags : public SearchFlags {
 public:
  std::vector<Flag> After(std::vector<Flag> flags) override;
  absl::StatusOr<MethodSet> Methods() const;

 private:
  std::optional<std::string> methods_;
};

}  // namespace truestack::cli
