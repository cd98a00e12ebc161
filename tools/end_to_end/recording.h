// Loads what `truestack record` wrote, for a test to look at.
#pragma once

#include <string>
#include <vector>

#include "generators/truth/true_stack.h"
#include "unwind/perf_data/records.h"

namespace truestack {

struct Recording {
  perf::Header header;
  RunSummary summary;
  // For each sample: its true frames as offsets in their files, and how many registers it has.
  std::vector<std::vector<uint64_t>> true_offsets;
  std::vector<size_t> registers;
};

// Throws, which fails the test, if the recording or its truth has any flaw.
Recording LoadRecording(const std::string& path);

}  // namespace truestack
