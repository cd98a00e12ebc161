// Debian's programs that are scored: the work that each does, and how it is fetched and graded.
#pragma once

#include <string>
#include <vector>

#include "bench/debian/results.h"
#include "generators/recorder/guest/guest.h"
#include "golden/check/grade/entrant.h"

namespace truestack {

struct DebianProgram {
  std::string name;
  std::vector<std::string> arguments;  // They name files from the root of the workspace.
  bool held_out = false;  // Kept out of tuning, to show whether the engine generalizes.
  Runtime runtime = Runtime::kC;
};

const std::vector<DebianProgram>& DebianPrograms();

// The set of debian_sets.txt that has it, or nothing if that lacks the architecture.
std::optional<std::string> SetOf(const DebianProgram& program, const Architecture& arch);

GuestOptions GuestOf(const DebianProgram& program, const std::string& sysroot);

// Those that Debian 12 has a port for.
std::vector<const Architecture*> DebianArchitectures();

// Returns a sysroot with a set of debian_sets.txt in it. Only the first call on a machine
// downloads.
absl::StatusOr<std::string> FetchSysroot(const Architecture& arch,
                                         const std::string& set = "programs");

// Any warning is an error: a guest that failed or timed out did not do the work to be scored.
absl::StatusOr<CheckResult> CheckDebianProgram(const DebianProgram& program,
                                               const std::string& sysroot,
                                               const std::string& call_graph,
                                               std::vector<Entrant> unwinders = {Entrant()});

}  // namespace truestack
