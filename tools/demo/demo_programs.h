// The builds of fixtures that are embedded in the program.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/arch/architecture.h"
#include "unwind/io/embedded_file.h"

namespace truestack {

std::vector<EmbeddedFile> DemoProgramsFor(const Architecture& arch, const std::string& variant);

// Returns the path of the executable.
absl::StatusOr<std::string> WriteProgram(const EmbeddedFile& program, const std::string& directory);

}  // namespace truestack
