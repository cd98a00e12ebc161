// The report of `size`, for people and as JSON.
#pragma once

#include "bench/size/size_report.h"

namespace truestack {

// The first line is the command, for people, and so is the last, for `tail`.
std::string SizeText(const SizeReport& report);
std::string SizeJson(const SizeReport& report);

}  // namespace truestack
