#include "unwind/io/destination.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "absl/strings/numbers.h"
#include "unwind/io/input_files.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // As in Linux.

bool IsDescriptor(const fs::path& path) {
  return path.native().starts_with("/proc/") && path.parent_path().filename() == "fd";
}

// The last link may lead to a file that is not there yet.
absl::StatusOr<fs::path> FollowLinks(const std::string& given) {
  std::error_code error;
  fs::path path = fs::absolute(given, error);
  for (int links = 0; !error && links < kMaxLinks; ++links) {
    const fs::path directory = fs::canonical(path.parent_path(), error);
    if (error) break;
    path = directory / path.filename();
    if (std::error_code absent; IsDescriptor(path) || !fs::is_symlink(path, absent)) return path;
    path = directory / fs::read_symlink(path, error);
  }
  return FileError(given, error ? error.value() : ELOOP);
}

bool IsElfFile(const std::string& path) {
  std::string magic(SELFMAG, '\0');
  std::ifstream(path).read(magic.data(), SELFMAG);
  return magic == ELFMAG;
}

}  // namespace

absl::StatusOr<Destination> Destination::Find(const std::string& path) {
  ASSIGN_OR_RETURN(const fs::path target, FollowLinks(path));
  Destination destination = {path, target};
  std::error_code error;
  const fs::file_status status = fs::status(target, error);
  if (fs::is_directory(status)) return FileError(path, EISDIR);
  if (IsDescriptor(target)) {
    destination.kind = kDescriptor;
  } else if (fs::is_fifo(status)) {
    destination.kind = kNamedPipe;
  } else if (fs::is_character_file(status)) {
    destination.kind = kDevice;
  } else if (fs::exists(status) && !fs::is_regular_file(status)) {
    return absl::InvalidArgumentError(path + ": exists and is not a regular file or a pipe");
  }
  RETURN_IF_ERROR(destination.ExpectNoInput());
  return destination;
}

absl::Status Destination::ExpectNoInput() const {
  struct stat file {};
  if (stat(target.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return absl::OkStatus();
  if (IsInput(file))
    return absl::InvalidArgumentError(path + ": is an input, which is never replaced");
  if (IsElfFile(target))
    return absl::InvalidArgumentError(path + ": is a program or library, which is never replaced");
  return absl::OkStatus();
}

bool Destination::IsStandardOutput() const {
  struct stat file {};
  struct stat output {};
  return stat(target.c_str(), &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
         file.st_dev == output.st_dev && file.st_ino == output.st_ino;
}

absl::StatusOr<int> Destination::OpenStream() const {
  const fs::path name = target;
  std::error_code error;
  int own = -1;
  int fd = -1;
  if (kind == kDescriptor && fs::equivalent(name.parent_path(), "/proc/self/fd", error) &&
      absl::SimpleAtoi(name.filename().native(), &own)) {
    // One that closes on exec is not from our caller.
    if (fcntl(own, F_GETFD) != 0 || (fcntl(own, F_GETFL) & O_ACCMODE) == O_RDONLY)
      return FileError(path, EBADF);
    // A copy shares its place in the file with whatever else writes there.
    fd = fcntl(own, F_DUPFD_CLOEXEC, 0);
  } else {
    fd = open(target.c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 && errno == ENXIO && kind == kNamedPipe)
      return absl::UnavailableError(path + ": nothing reads this pipe");
  }
  if (fd < 0) return FileError(path, errno);
  return fd;
}

}  // namespace truestack
