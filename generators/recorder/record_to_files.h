// `truestack record`: a recording and its truth, written side by side.
#pragma once

#include "generators/recorder/recorder.h"

namespace truestack {

struct RecordedFiles {
  GuestRun run;
  uint64_t samples = 0;
  uint64_t bytes = 0;
};

// Files that are already there are replaced only when both new ones are whole.
absl::StatusOr<RecordedFiles> RecordToFiles(const RecorderOptions& options,
                                            const std::string& path);

}  // namespace truestack
