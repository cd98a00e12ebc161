// The score, the blame and the changes from a baseline, as one line of JSON.
#pragma once

#include "golden/check/report/findings.h"

namespace truestack {

std::string FormatFindingsAsJson(const Findings& findings);

}  // namespace truestack
