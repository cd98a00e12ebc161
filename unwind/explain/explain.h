// `truestack explain`: unwinds a recording, and finds why its stacks are broken.
#pragma once

#include "unwind/explain/explanation.h"
#include "unwind/output/reading_options.h"

namespace truestack {

struct ExplainOptions : ReadingOptions {
  std::optional<uint64_t> sample;  // To show step by step.
};

absl::StatusOr<Explanation> Explain(const ExplainOptions& options, const Warn& warn);

}  // namespace truestack
