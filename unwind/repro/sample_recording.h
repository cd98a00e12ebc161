// Writes a perf.data that holds one sample, its thread's name, and the mappings that it needs.
#pragma once

#include "unwind/repro/sample_excerpt.h"

namespace truestack {

// Returns the sample's record, as it is in the new file.
absl::StatusOr<std::string> WriteSampleRecording(const NamedSample& sample,
                                                 const SampleExcerpt& excerpt,
                                                 const std::string& path);

}  // namespace truestack
