#include "unwind/io/regular_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "unwind/io/input_files.h"
#include "unwind/io/status_macros.h"

namespace truestack {

absl::Status FileError(std::string_view path, int error_number) {
  return {absl::ErrnoToStatusCode(error_number),
          absl::StrCat(std::string(path), ": ", std::strerror(error_number))};
}

absl::StatusOr<Descriptor> OpenRegularFile(const std::string& path) {
  // Merely opening a device can have effects, so look first.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return FileError(path, errno);
  if (S_ISDIR(status.st_mode)) return FileError(path, EISDIR);
  if (!S_ISREG(status.st_mode)) return absl::InvalidArgumentError(path + ": not a regular file");
  Descriptor file = Descriptor::Open(path.c_str(), O_RDONLY | O_NONBLOCK);
  if (!file) return FileError(path, errno);
  NoteInput(status);
  return file;
}

bool IsSpecialFile(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
}

absl::StatusOr<std::string> ReadWholeFile(const std::string& path) {
  constexpr uint64_t kMaxSize = 512 << 20;
  ASSIGN_OR_RETURN(const Descriptor file, OpenRegularFile(path));
  struct stat status {};
  uint64_t total = fstat(file.get(), &status) == 0 ? status.st_size : 0;
  std::string contents;
  if (total <= kMaxSize) contents.reserve(total);
  char block[1 << 16];
  ssize_t size = 0;
  while (total <= kMaxSize && (size = read(file.get(), block, sizeof(block))) > 0) {
    total = contents.size() + size;
    if (total <= kMaxSize) contents.append(block, size);
  }
  if (size < 0) return FileError(path, errno);
  if (total > kMaxSize) return absl::ResourceExhaustedError(path + ": larger than 512 MiB");
  return contents;
}

bool CanBeReadAgain(const std::string& input) {
  std::error_code error;
  return input != "-" && (std::filesystem::is_regular_file(input, error) ||
                          std::filesystem::is_directory(input, error));
}

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Open(const std::string& path) {
  ASSIGN_OR_RETURN(const Descriptor file, OpenRegularFile(path));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (size < 0) return FileError(path, errno);
  return Map(path, file.get(), size);
}

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Map(const std::string& path, int fd,
                                                            uint64_t size) {
  if (size > SIZE_MAX) return FileError(path, ENOMEM);
  void* data = size > 0 ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0) : nullptr;
  if (data == MAP_FAILED) return FileError(path, errno);
  return std::unique_ptr<MappedFile>(new MappedFile(path, fd, data, size));
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace truestack
