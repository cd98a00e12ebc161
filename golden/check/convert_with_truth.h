// Converts a recording, and carries any truth over, so that `check` can grade the result.
#pragma once

#include "unwind/convert/convert.h"

namespace truestack {

// Writes `output`, and its truth if the input has one. Returns a line that says what was written.
absl::StatusOr<std::string> ConvertWithTruth(ConvertOptions options, const std::string& output,
                                             const Warn& warn);

}  // namespace truestack
