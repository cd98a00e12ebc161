// Judges a step by the kernel's frame-pointer chain, for a capture that has no stack bytes.
#pragma once

#include "golden/check/blame/fault.h"
#include "golden/check/grade/grader.h"

namespace truestack {

// The unwinder gave the true frames up to `last`, but not the next.
Fault AuditChain(PlaceCache& tables, const GradedSample& sample, size_t last);

}  // namespace truestack
