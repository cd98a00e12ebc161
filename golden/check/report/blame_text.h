// Blame, and changes from a baseline, as text.
#pragma once

#include "golden/check/report/findings.h"

namespace truestack {

// Shows the largest `rows` functions of each module and reason.
std::string FormatBlame(const Findings& findings, size_t rows);
std::string FormatChanges(const Findings& findings);

// Such as "2 incomplete and 1 wrong of 40 (wrong-table in libc.so memcpy)".
std::string DescribeScore(const FunctionScore& score);
std::string DescribeChange(const FunctionChange& change);

}  // namespace truestack
