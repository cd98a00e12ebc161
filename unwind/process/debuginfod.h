// Fetches files by build ID from the servers in DEBUGINFOD_URLS.
//
// libdebuginfod does the work, and keeps its own cache and time limits. A static program cannot
// load it, so it runs in its own command, debuginfod-find.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace truestack {

class Debuginfod {
 public:
  // `kind` is "executable" or "debuginfo". Returns the file's path, or an empty one if no server is
  // named or none has it. After an error, no server is asked again.
  absl::StatusOr<std::string> Fetch(const std::string& kind, std::string_view build_id);

 private:
  bool has_failed_ = false;
};

}  // namespace truestack
