// Findings as text for a terminal: the scores, the blame, and the changes from a baseline.
#pragma once

#include <string>
#include <vector>

#include "golden/check/grade/score.h"
#include "golden/check/report/findings.h"

namespace truestack {

// One row for each result. Unwinders are named unless all are the engine.
std::string FormatScorecard(const std::vector<UnwinderResult>& results);
// The same for the engine alone.
std::string FormatScorecard(const std::vector<Score>& scores);

// All of it. It shows the largest `blame_rows` functions of each module and reason, and then
// `mismatches`, which are samples as text.
std::string FormatText(const Findings& findings, size_t blame_rows, const std::string& mismatches);

// Such as "2 incomplete and 1 wrong of 40 (wrong-table in libc.so memcpy)".
std::string DescribeScore(const FunctionScore& score);
std::string DescribeChange(const FunctionChange& change);

}  // namespace truestack
