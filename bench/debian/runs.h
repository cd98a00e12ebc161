// Fetches Debian's programs, and grades the engine while they work.
#pragma once

#include <string>

#include "bench/debian/programs.h"
#include "bench/debian/results.h"
#include "bench/debian/targets.h"

namespace truestack {

// Returns a sysroot with every program in it. Only the first call on a machine downloads.
absl::StatusOr<std::string> FetchSysroot(const ArchTarget& arch);

// Any warning is an error: a guest that failed or timed out did not do the work to be scored.
absl::Status ScoreProgram(const DebianProgram& program, const std::string& sysroot,
                          const std::string& call_graph, Results& results);

}  // namespace truestack
