// `truestack record`: a recording and its truth, written side by side.
#pragma once

#include "generators/recorder/recorder.h"

namespace truestack {

// A round ends once it is longer than this. Readers hold two in memory to sort them.
inline constexpr uint64_t kRecordedRoundSize = 1 << 20;

struct RecordedFile {
  std::string path;
  std::optional<std::string> truth_path;  // A descriptor or a device has no place for one.
  uint64_t samples = 0;
  uint64_t bytes = 0;
};

struct RecordedFiles {
  GuestRun run;
  std::vector<RecordedFile> files;  // One for each of the run's summaries.
};

// Where the programs of a further architecture go.
std::string PathForArchitecture(const std::string& path, const Architecture& arch);
// Whether both are recordings, and the same command made them.
bool IsPartOfSameRun(const std::string& one, const std::string& other);

// The first architecture to be traced goes to PATH, and each other one to PATH.ARCH. Files that are
// already there become PATH.old and its truth, once all the new ones are whole.
absl::StatusOr<RecordedFiles> RecordToFiles(RecorderOptions options, const std::string& path,
                                            bool compresses = false);

}  // namespace truestack
