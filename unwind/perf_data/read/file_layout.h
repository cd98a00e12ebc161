// Finds the parts of a recording: its files, what kind it is, and where its events, data and
// features lie.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/perf_data/read/input.h"

namespace truestack::perf {

class HeaderBuilder;

// The file that holds the header: `path` itself, or "data" in it if it is a directory.
absl::StatusOr<std::string> HeaderFile(const std::string& path);

// The files data.0, data.1 and so on, in which `perf record --threads` keeps the samples.
absl::StatusOr<std::vector<std::string>> ThreadFiles(const std::string& header_file);

inline constexpr uint64_t kFeaturesField = 72;  // Of the header. The oldest headers end here.
inline constexpr uint64_t kSectionSize = 16;    // An offset and a size.

struct Signature {
  std::endian byte_order;
  bool is_pipe;
};

// Leaves the input where it is.
absl::StatusOr<Signature> ReadSignature(Input& input);

struct FileLayout {
  ByteReader header;
  std::vector<std::pair<Bytes, Bytes>> attrs_and_ids;
  Bytes event_types;
  uint64_t file_size = 0;
  uint64_t data_begin = 0;
  std::optional<uint64_t> data_end;  // None if the data runs as far as the input does.
  bool is_cut = false;
  bool is_one_of_a_directory = false;
  std::map<int, ByteReader> features;  // A section that lies outside the file is not ok().
};

// Reads the header of a file-mode recording, and adds its events and features to `builder`.
absl::StatusOr<FileLayout> ReadFileLayout(FileInput& input, HeaderBuilder& builder);

}  // namespace truestack::perf
