#include "unwind/io/temporary_directory.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "unwind/io/regular_file.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void RemoveWhenClosed(const std::string& path, int lifeline) {
  setsid();  // Out of reach of the terminal's signals.
  dup2(lifeline, STDIN_FILENO);
  closefrom(STDOUT_FILENO);
  for (char byte = 0; read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR;) continue;
  std::error_code error;
  fs::remove_all(path, error);
  _exit(0);
}

}  // namespace

absl::StatusOr<std::unique_ptr<TemporaryDirectory>> TemporaryDirectory::Create() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  if (error) return FileError("the temporary directory", error.value());
  std::string path = fs::absolute(parent / "truestack-XXXXXX", error);
  if (mkdtemp(path.data()) == nullptr) return FileError(parent.string(), errno);
  int ends[2];
  const pid_t remover = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
  if (remover < 0) {
    const absl::Status failure = FileError(path, errno);
    rmdir(path.c_str());
    return failure;
  }
  if (remover == 0) RemoveWhenClosed(path, ends[0]);
  close(ends[0]);
  return std::unique_ptr<TemporaryDirectory>(new TemporaryDirectory(path, remover, ends[1]));
}

TemporaryDirectory::~TemporaryDirectory() {
  shutdown(lifeline_, SHUT_RDWR);  // A forked child may hold a copy.
  close(lifeline_);
  waitpid(remover_, nullptr, 0);
}

}  // namespace truestack
