// A directory in which a test types commands as a user would.
#pragma once

#include <memory>
#include <string>

#include "unwind/io/child_process.h"
#include "unwind/io/temporary_directory.h"

namespace truestack {

class Scratch {
 public:
  Scratch();

  // Runs a bash command line in the directory. `truestack` is on PATH, and $DATA is the root of
  // the test's data files.
  CommandResult Run(const std::string& command_line) const;
  // Its standard output. Throws, which fails the test, unless it succeeds.
  std::string Output(const std::string& command_line) const;

  std::string PathOf(const std::string& name) const { return directory_->path() + "/" + name; }

 private:
  std::unique_ptr<TemporaryDirectory> directory_;
};

// guest.c, as a word for a command line.
inline std::string GuestFor(const std::string& arch) {
  return "\"$DATA\"/tools/end_to_end/guest." + arch;
}

}  // namespace truestack
