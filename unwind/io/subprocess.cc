#include "unwind/io/subprocess.h"

#include <fcntl.h>
#include <paths.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_split.h"
#include "unwind/io/regular_file.h"

namespace truestack {
namespace {

std::string ReadAndClose(int fd) {
  std::string contents(std::max<off_t>(lseek(fd, 0, SEEK_END), 0), '\0');
  contents.resize(std::max<ssize_t>(pread(fd, contents.data(), contents.size(), 0), 0));
  close(fd);
  return contents;
}

}  // namespace

std::optional<std::string> FindOnPath(const std::string& name) {
  const char* search_path = std::getenv("PATH");
  for (const absl::string_view directory :
       absl::StrSplit(search_path == nullptr ? _PATH_DEFPATH : search_path, ':')) {
    const std::filesystem::path candidate = std::filesystem::path(std::string(directory)) / name;
    std::error_code error;
    if (std::filesystem::is_regular_file(candidate, error) && access(candidate.c_str(), X_OK) == 0)
      return candidate;
  }
  return std::nullopt;
}

std::vector<char*> ExecArray(const std::vector<std::string>& words) {
  std::vector<char*> array;
  array.reserve(words.size() + 1);
  for (const std::string& word : words) array.push_back(const_cast<char*>(word.c_str()));
  array.push_back(nullptr);
  return array;
}

absl::StatusOr<CommandResult> RunCommand(const std::vector<std::string>& arguments) {
  const int output = memfd_create("output", MFD_CLOEXEC);
  const int errors = memfd_create("errors", MFD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments.front().c_str(), &actions, nullptr,
                                 ExecArray(arguments).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (error == 0) waitpid(pid, &status, 0);
  CommandResult result = {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
                          ReadAndClose(output), ReadAndClose(errors)};
  if (error != 0) return FileError(arguments.front(), error);
  return result;
}

}  // namespace truestack
