// Paths at which a peer finds the very files that the engine reads.
#pragma once

#include <map>

#include "unwind/io/temporary_directory.h"
#include "unwind/process/module.h"

namespace truestack {

class PeerFiles {
 public:
  // The recorded path, unless the module's file was found elsewhere, as in a symfs. It is then that
  // of a temporary copy with the same file name.
  absl::StatusOr<std::string> PathOf(const Module& module);

 private:
  std::unique_ptr<TemporaryDirectory> copies_;
  std::map<const Module*, std::string> paths_;
};

}  // namespace truestack
