// Follows the tables along the true stack, and compares each step with what execution did.
#pragma once

#include "golden/check/blame/fault.h"
#include "golden/check/grade/grader.h"

namespace truestack {

// The unwinder gave the true frame `last`, but not the next; if it `went_on`, it gave another. The
// fault may be in an earlier frame, whose table gave the right return address with a wrong SP or
// frame pointer.
Fault AuditTables(PlaceCache& tables, const GradedSample& sample, size_t last, bool went_on);

Place& PlaceOf(PlaceCache& tables, const GradedSample& sample, size_t frame);

// Nothing unless the place's file is missing or is another build.
std::optional<Fault> FaultOfFile(const Place& place, size_t frame);

}  // namespace truestack
