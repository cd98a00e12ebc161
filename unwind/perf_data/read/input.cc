#include "unwind/perf_data/read/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"
#include "unwind/io/input_files.h"
#include "unwind/io/regular_file.h"
#include "unwind/perf_data/read/file_input.h"
#include "unwind/perf_data/read/pipe_input.h"

namespace truestack::perf {

absl::StatusOr<std::unique_ptr<Input>> Input::Open(const std::string& path) {
  const bool is_stdin = path == "-";
  const std::string name = is_stdin ? kStandardInputName : path;
  struct stat status {};
  if ((is_stdin ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0) {
    return FileError(name, errno);
  }
  if (S_ISDIR(status.st_mode)) return FileError(name, EISDIR);
  if (is_stdin && isatty(STDIN_FILENO)) {
    return absl::InvalidArgumentError(name + ": a terminal, not a recording");
  }
  // Merely opening a device can have effects.
  if (!is_stdin && !S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode)) {
    return absl::InvalidArgumentError(name + ": not a regular file or a pipe");
  }
  const int fd =
      is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return FileError(name, errno);
  NoteInput(status);
  if (S_ISREG(status.st_mode)) return FileInput::Open(name, fd);
  return std::make_unique<PipeInput>(name, fd);
}

absl::Status Input::Damage(uint64_t offset, std::string_view cause) const {
  return absl::DataLossError(absl::StrCat(name_, ": offset ", offset, ": ", std::string(cause)));
}

}  // namespace truestack::perf
