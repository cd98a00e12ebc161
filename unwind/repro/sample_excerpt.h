// The part of a reproducer that comes from the recording: how much of a sample and of its process
// is kept, and the files that hold it.
#pragma once

#include <optional>
#include <set>

#include "unwind/repro/archive.h"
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

// Writes a perf.data that holds the sample, its thread's name, and the mappings that it needs.
// Returns the sample's record, as it is in the new file.
absl::StatusOr<std::string> WriteSampleRecording(const NamedSample& sample,
                                                 const SampleExcerpt& excerpt,
                                                 const std::string& path);

// The kallsyms and perf-PID.map files that name its frames in the kernel and in generated code.
void AddNameLists(const NamedSample& sample, Archive& archive);

}  // namespace truestack
