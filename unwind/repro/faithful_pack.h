// Finds excerpts of the binaries that are small, and that give a sample the same frames and names.
#pragma once

#include "unwind/repro/archive.h"
#include "unwind/repro/sample_excerpt.h"

namespace truestack {

// Returns `archive`, which has all but the binaries, packed with them.
absl::StatusOr<std::string> PackFaithfully(const NamedSample& sample, const SampleExcerpt& excerpt,
                                           const Archive& archive);

}  // namespace truestack
