// Shows one graded sample: the instruction, and the true and the unwound chain side by side.
#pragma once

#include <string>

#include "golden/check/grade/grader.h"

namespace truestack {

std::string DescribeMismatch(const GradedSample& sample);

}  // namespace truestack
