// Carries one sample's truth from a recording's truth file into a reproducer.
#pragma once

#include "unwind/repro/reproducer.h"

namespace truestack {

// With no truth beside the recording, makes a reproducer without. One that will not do is a
// warning.
absl::StatusOr<Reproducer> MakeReproducerWithTruth(SampleSource source, bool whole_dump,
                                                   const Warn& warn);

}  // namespace truestack
