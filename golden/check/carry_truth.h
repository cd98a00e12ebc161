// Carries a recording's truth into what `convert` and `repro` make of it, so that `check` can grade
// those too. The library that makes them cannot see the truth.
#pragma once

#include "unwind/convert/convert.h"
#include "unwind/repro/reproducer.h"

namespace truestack {

// Writes the converted `output`, and its truth if the input has one. Returns a line that says what
// was written.
absl::StatusOr<std::string> ConvertWithTruth(ConvertOptions options, const std::string& output,
                                             const Warn& warn);

// With no truth beside the recording, makes a reproducer without. One that will not do is a
// warning.
absl::StatusOr<Reproducer> MakeReproducerWithTruth(SampleSource source, bool whole_dump,
                                                   const Warn& warn);

}  // namespace truestack
