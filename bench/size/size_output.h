// The report of `size`, for people and as JSON.
#pragma once

#include "bench/size/size_report.h"

namespace truestack {

// The last line is the command.
std::string SizeText(const SizeReport& report);
std::string SizeJson(const SizeReport& report);

}  // namespace truestack
