// `truestack record`: a recording and its truth, written side by side.
#pragma once

#include "generators/recorder/recorder.h"

namespace truestack {

// A round ends once it is longer than this. Readers hold two in memory to sort them.
inline constexpr uint64_t kRecordedRoundSize = 1 << 20;

struct RecordedFiles {
  GuestRun run;
  std::optional<std::string> truth_path;  // A descriptor or a device has no place for one.
  uint64_t samples = 0;
  uint64_t bytes = 0;
};

// Files that are already there become PATH.old and its truth, once both new ones are whole.
absl::StatusOr<RecordedFiles> RecordToFiles(RecorderOptions options, const std::string& path);

}  // namespace truestack
