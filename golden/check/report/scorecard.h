// Scores as text.
#pragma once

#include <string>
#include <vector>

#include "golden/check/grade/check.h"

namespace truestack {

// One row for each result. Unwinders are named unless all are the engine.
std::string FormatScorecard(const std::vector<UnwinderResult>& results);
// The same for the engine alone.
std::string FormatScorecard(const std::vector<Score>& scores);

std::string FormatCheck(const CheckResult& result);

}  // namespace truestack
