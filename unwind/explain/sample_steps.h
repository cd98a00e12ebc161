// One sample, step by step.
#pragma once

#include "unwind/explain/explanation.h"
#include "unwind/explain/rule_sources.h"

namespace truestack {

// Leaves the number and the finding to the caller.
ExplainedSample ExplainSteps(const UnwoundSample& sample, std::span<const WalkStep> steps,
                             Symbolizer& symbolizer, RuleSources& sources);

}  // namespace truestack
