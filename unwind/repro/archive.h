// The container of a reproducer: a few named files, compressed. docs/formats.md gives the layout.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/io/byte_reader.h"

namespace truestack {

inline constexpr std::string_view kReproducerMagic = "TRUESTACK REPRO\n";
inline constexpr const char* kRecordingEntry = "perf.data";
inline constexpr const char* kTruthEntry = "perf.data.truth";
// Present if the program's data has been taken out of the sample. It says so, for whoever exports
// it.
inline constexpr const char* kBlankedEntry = "perf.data.blanked";
inline constexpr const char* kSymfsEntry = "symfs";

struct Extent {
  uint64_t offset = 0;
  std::string bytes;

  bool operator==(const Extent&) const = default;
};

// A later extent replaces what it overlaps. The rest of the file is a hole.
using SparseFile = std::vector<Extent>;
// By relative path.
using Archive = std::map<std::string, SparseFile>;

// The entry for a path of the recorded machine.
std::string SymfsEntryOf(const std::string& path);

std::string PackArchive(const Archive& archive);
// Refuses an entry that would lie outside its directory. `name` is for messages.
absl::StatusOr<Archive> UnpackArchive(const std::string& name, Bytes packed);

// `directory` is empty, so no link in it can lead elsewhere.
absl::Status WriteTree(const Archive& archive, const std::string& directory);

}  // namespace truestack
