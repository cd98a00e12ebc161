// JUnit XML: a suite for each unwinder, and a case for each sampled function.
#pragma once

#include "golden/check/report/findings.h"

namespace truestack {

// Some case fails exactly if the check does.
std::string FormatJunit(const Findings& findings);

}  // namespace truestack
