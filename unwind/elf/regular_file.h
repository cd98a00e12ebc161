// Opens a file for reading, and maps it.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/arch/byte_reader.h"

namespace truestack {

// "PATH: what errno means".
absl::Status FileError(std::string_view path, int error_number);

// Returns a descriptor. Refuses directories, FIFOs and devices without blocking on them.
absl::StatusOr<int> OpenRegularFile(const std::string& path);

// Reads to the end, so it suits the files of /proc, which have no size.
absl::StatusOr<std::string> ReadWholeFile(const std::string& path);

class MappedFile {
 public:
  static absl::StatusOr<std::unique_ptr<MappedFile>> Open(const std::string& path);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return {static_cast<const uint8_t*>(data_), size_}; }

 private:
  MappedFile(void* data, size_t size) : data_(data), size_(size) {}

  void* data_;
  size_t size_;
};

}  // namespace truestack
