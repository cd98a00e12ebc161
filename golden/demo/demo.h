// `truestack demo`: checks the fixtures that are built into the program.
#pragma once

#include <functional>
#include <vector>

#include "golden/grade/check.h"

namespace truestack {

// One score for each architecture and capture. `progress` gets the programs done, and their number.
absl::StatusOr<std::vector<Score>> RunDemo(const std::function<void(size_t, size_t)>& progress,
                                           const Warn& warn);

}  // namespace truestack
