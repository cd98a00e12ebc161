// `truestack demo`: checks the fixtures that are built into the program.
#pragma once

#include <functional>
#include <vector>

#include "golden/check/grade/check.h"

namespace truestack {

struct DemoOptions {
  std::vector<Entrant> unwinders;
  std::optional<std::string> call_graph;  // Both, if none.
};

// One result for each architecture, capture and unwinder. `progress` gets the programs done, and
// their number.
absl::StatusOr<std::vector<UnwinderResult>> RunDemo(
    const DemoOptions& demo, const std::function<void(size_t, size_t)>& progress, const Warn& warn);

}  // namespace truestack
