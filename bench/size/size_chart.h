// Draws bytes against accuracy, in plain text.
#pragma once

#include "bench/size/size_report.h"

namespace truestack {

// Empty if no row's accuracy is known. `chosen` is one of the rows.
std::string SizeChart(const SizeReport& report, const SizeRow& chosen);

}  // namespace truestack
