// Draws what each capture stores against the stacks that it gives, for every architecture.
#pragma once

#include <string>

#include "bench/speed/saved_run.h"

namespace truestack::bench {

// An SVG picture of the run's benchmarks `capture/ARCH/NAME`. Fails if it has none.
absl::StatusOr<std::string> CaptureChart(const SavedRun& run);

}  // namespace truestack::bench
