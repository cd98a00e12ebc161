// Decides how much of a sample, and of its process, goes into a reproducer.
#pragma once

#include <optional>
#include <set>

#include "unwind/repro/blanked_sample.h"
#include "unwind/repro/named_sample.h"

namespace truestack {

struct SampleExcerpt {
  std::optional<BlankedSample> blanked;  // Nothing if the sample is kept whole.
  // The only ones whose paths and contents are kept, unless the sample is kept whole.
  std::set<const Module*> modules;
  // Frames that the engine did not give, and that fewer methods, a peer or a mended engine may.
  // Those need the code and tables there.
  std::vector<uint64_t> other_frames;
};

// `true_addresses` is empty if the truth is not known.
SampleExcerpt ChooseExcerpt(const NamedSample& sample, const std::set<uint64_t>& true_addresses,
                            bool keeps_whole_dump);

}  // namespace truestack
