#include "unwind/perf_data/read/file_input.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "unwind/io/memory_room.h"
#include "unwind/io/regular_file.h"
#include "unwind/perf_data/read/buffered_input.h"
#include "unwind/perf_data/read/mapped_input.h"

namespace truestack::perf {

FileInput::FileInput(const std::string& name, int fd, uint64_t size)
    : Input(name),
      watch_(name == kStandardInputName ? "/dev/stdin" : name, fd, FileWatch::kMayGrow),
      size_(size) {}

absl::StatusOr<std::unique_ptr<FileInput>> FileInput::Open(const std::string& name, int fd) {
  const off_t position = lseek(fd, 0, SEEK_CUR);
  const off_t end = lseek(fd, 0, SEEK_END);
  if (position < 0 || end < 0) {
    const absl::Status failure = FileError(name, errno);
    close(fd);
    return failure;
  }
  const uint64_t start = std::min(position, end);
  if (HasRoomToSpare(end)) {
    if (auto mapped = MappedInput::Map(name, fd, start, end)) {
      close(fd);
      return mapped;
    }
  }
  return std::make_unique<BufferedInput>(name, fd, start, end);
}

}  // namespace truestack::perf
