// Opens a file for reading, and maps it.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/io/byte_reader.h"
#include "unwind/io/descriptor.h"
#include "unwind/io/file_watch.h"

namespace truestack {

// "PATH: what errno means".
absl::Status FileError(std::string_view path, int error_number);

// Refuses directories, FIFOs and devices without blocking on them.
absl::StatusOr<Descriptor> OpenRegularFile(const std::string& path);

// Whether `path` is a FIFO, a device, a socket or a directory. For a path that other code will
// open.
bool IsSpecialFile(const std::string& path);

// Reads to the end, so it suits the files of /proc, which have no size. The limit is 512 MiB.
absl::StatusOr<std::string> ReadWholeFile(const std::string& path);

// Whether an input is a file or a directory, and not a pipe or "-".
bool CanBeReadAgain(const std::string& input);

class MappedFile {
 public:
  static absl::StatusOr<std::unique_ptr<MappedFile>> Open(const std::string& path);
  // The first `size` bytes of a file that is open, and stays so.
  static absl::StatusOr<std::unique_ptr<MappedFile>> Map(const std::string& path, int fd,
                                                         uint64_t size);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return {static_cast<const uint8_t*>(data_), size_}; }

 private:
  MappedFile(const std::string& path, int fd, void* data, size_t size)
      : watch_(path, fd), data_(data), size_(size) {}

  FileWatch watch_;
  void* data_;
  size_t size_;
};

}  // namespace truestack
