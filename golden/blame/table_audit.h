// Follows the tables along the true stack, and compares each step with what execution did.
#pragma once

#include "golden/blame/fault.h"
#include "golden/grade/grader.h"

namespace truestack {

// The unwinder gave the true frames up to `last`, but not the next. The fault may be in an earlier
// frame, whose table gave the right return address with a wrong SP or frame pointer.
Fault AuditTables(PlaceCache& tables, const GradedSample& sample, size_t last);

Place& PlaceOf(PlaceCache& tables, const GradedSample& sample, size_t frame);

// Nothing unless the place's file is missing or is another build.
std::optional<Fault> FaultOfFile(const Place& place, size_t frame);

}  // namespace truestack
