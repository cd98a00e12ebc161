// `truestack demo`: checks the builds of fixtures that are embedded in the program.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "golden/check/grade/check.h"
#include "unwind/arch/architecture.h"
#include "unwind/io/embedded_file.h"

namespace truestack {

std::vector<EmbeddedFile> DemoProgramsFor(const Architecture& arch, const std::string& variant);

// Returns the path of the executable.
absl::StatusOr<std::string> WriteProgram(const EmbeddedFile& program, const std::string& directory);

struct DemoOptions {
  std::vector<Entrant> unwinders;
  std::optional<std::string> call_graph;  // Both, if none.
  std::span<const Architecture* const> archs = Architectures();
  bool has_largest_dump = false;  // Only with `dwarf`.
};

// One result for each architecture, capture and unwinder. `progress` gets the programs done, and
// their number.
absl::StatusOr<std::vector<UnwinderResult>> RunDemo(
    const DemoOptions& demo, const std::function<void(size_t, size_t)>& progress, const Warn& warn);

// What to say if the demo will be recorded the slow way. It usually holds for every architecture.
std::optional<std::string> DemoNotice();

// Some architectures have no build of some peers, but an unwinder that none has is an error.
absl::Status ExpectEachGraded(const std::vector<Entrant>& unwinders,
                              const std::vector<UnwinderResult>& results);

}  // namespace truestack
