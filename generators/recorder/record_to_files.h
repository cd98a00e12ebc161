// `truestack record`: a recording and its truth, written side by side.
#pragma once

#include "generators/recorder/recorder.h"

namespace truestack {

// A round ends once it is longer than this. Readers hold two in memory to sort them.
inline constexpr uint64_t kRecordedRoundSize = 1 << 20;

struct RecordedFiles {
  GuestRun run;
  uint64_t samples = 0;
  uint64_t bytes = 0;
};

// Files that are already there are replaced only when both new ones are whole.
absl::StatusOr<RecordedFiles> RecordToFiles(const RecorderOptions& options,
                                            const std::string& path);

}  // namespace truestack
