// Reads the start of a recording, which says what it is and where its parts lie.
#pragma once

#include <map>
#include <optional>

#include "unwind/perf_data/read/file_input.h"
#include "unwind/perf_data/read/header_builder.h"

namespace truestack::perf {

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
