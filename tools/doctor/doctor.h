// `truestack doctor`: tries each outside program and file that an architecture uses.
#pragma once

#include "absl/status/statusor.h"
#include "tools/doctor/checkup.h"
#include "unwind/arch/architecture.h"

namespace truestack {

// An error only if the tries themselves cannot be set up.
absl::StatusOr<Checkup> Examine(const Architecture& arch);

}  // namespace truestack
