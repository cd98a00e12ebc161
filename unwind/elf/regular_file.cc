#include "unwind/elf/regular_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "tools/libraries/status_macros.h"

namespace truestack {

absl::Status FileError(std::string_view path, int error_number) {
  return {absl::ErrnoToStatusCode(error_number),
          absl::StrCat(std::string(path), ": ", std::strerror(error_number))};
}

absl::StatusOr<int> OpenRegularFile(const std::string& path) {
  // Merely opening a device can have effects, so look first.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return FileError(path, errno);
  if (S_ISDIR(status.st_mode)) return FileError(path, EISDIR);
  if (!S_ISREG(status.st_mode)) return absl::InvalidArgumentError(path + ": not a regular file");
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return FileError(path, errno);
  return fd;
}

absl::StatusOr<std::string> ReadWholeFile(const std::string& path) {
  ASSIGN_OR_RETURN(const int fd, OpenRegularFile(path));
  std::string contents;
  char block[1 << 16];
  ssize_t size = 0;
  while ((size = read(fd, block, sizeof(block))) > 0) contents.append(block, size);
  const int error_number = errno;
  close(fd);
  if (size < 0) return FileError(path, error_number);
  return contents;
}

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Open(const std::string& path) {
  ASSIGN_OR_RETURN(const int fd, OpenRegularFile(path));
  const off_t size = lseek(fd, 0, SEEK_END);
  void* data = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0) : nullptr;
  const int error_number = errno;
  close(fd);
  if (size < 0 || data == MAP_FAILED) return FileError(path, error_number);
  return std::unique_ptr<MappedFile>(new MappedFile(data, size));
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace truestack
