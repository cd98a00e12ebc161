#include "unwind/io/child_process.h"

#include <fcntl.h>
#include <paths.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_split.h"
#include "unwind/io/descriptor.h"
#include "unwind/io/regular_file.h"

namespace truestack {
namespace {

// An exception must not carry a child into its parent's code.
[[noreturn]] void ExitAfter(absl::FunctionRef<int()> body) noexcept { _exit(body()); }

std::string ContentsOf(const Descriptor& file) {
  std::string contents(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0), '\0');
  contents.resize(std::max<ssize_t>(pread(file.get(), contents.data(), contents.size(), 0), 0));
  return contents;
}

}  // namespace

ChildProcess ChildProcess::Spawn(const std::vector<std::string>& words,
                                 const StandardStreams& streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const auto redirect = [&](int from, int to) {
    if (from >= 0) posix_spawn_file_actions_adddup2(&actions, from, to);
  };
  redirect(streams.output, STDOUT_FILENO);
  redirect(streams.errors, STDERR_FILENO);
  redirect(streams.input, STDIN_FILENO);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, words.front().c_str(), &actions, nullptr,
                                 ExecArray(words).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  return ChildProcess(error == 0 ? pid : -1);
}

ChildProcess ChildProcess::Fork(absl::FunctionRef<int()> body) {
  const pid_t pid = fork();
  if (pid == 0) ExitAfter(body);
  return ChildProcess(pid);
}

ChildProcess ChildProcess::Clone(int namespaces, absl::FunctionRef<int()> body) {
  const auto pid = static_cast<pid_t>(syscall(SYS_clone, namespaces | SIGCHLD, 0, 0, 0, 0));
  if (pid == 0) ExitAfter(body);
  return ChildProcess(pid);
}

ChildProcess& ChildProcess::operator=(ChildProcess&& other) noexcept {
  const ChildProcess replaced(std::exchange(pid_, std::exchange(other.pid_, -1)));
  return *this;
}

bool ChildProcess::HasExited() const {
  siginfo_t info = {};
  return !*this || waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

int ChildProcess::Wait() {
  if (!*this) return 0;
  // If something else has collected the child, its success is not assumed.
  int status = W_EXITCODE(EXIT_FAILURE, 0);
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  if (!WIFSTOPPED(status)) pid_ = -1;
  return status;
}

int ChildProcess::Kill(int signal) {
  if (*this) kill(pid_, signal);
  return Wait();
}

int ChildProcess::KillGroup() {
  if (*this) kill(-pid_, SIGKILL);
  return Kill();  // It may not have made its group yet.
}

void ConfineThisProcess(const StandardStreams& streams, std::span<const int> passed) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  if (streams.input >= 0) dup2(streams.input, STDIN_FILENO);
  if (streams.output >= 0) dup2(streams.output, STDOUT_FILENO);
  if (streams.errors >= 0) dup2(streams.errors, STDERR_FILENO);
  close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
  for (const int fd : passed) fcntl(fd, F_SETFD, 0);
}

std::vector<int> InheritedDescriptors() {
  std::vector<int> inherited;
  std::error_code error;
  for (const std::filesystem::path& path :
       std::filesystem::directory_iterator("/proc/self/fd", error)) {
    // All that we open are closed by exec.
    const int fd = std::stoi(path.filename());
    if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0) inherited.push_back(fd);
  }
  return inherited;
}

std::vector<char*> ExecArray(const std::vector<std::string>& words) {
  std::vector<char*> array;
  array.reserve(words.size() + 1);
  for (const std::string& word : words) array.push_back(const_cast<char*>(word.c_str()));
  array.push_back(nullptr);
  return array;
}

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

absl::StatusOr<CommandResult> RunCommand(const std::vector<std::string>& arguments) {
  const Descriptor output = Descriptor::InMemory("output");
  const Descriptor errors = Descriptor::InMemory("errors");
  const Descriptor input = Descriptor::Open("/dev/null", O_RDONLY);
  if (!output || !errors || !input) return FileError(arguments.front(), errno);
  ChildProcess child = ChildProcess::Spawn(arguments, {input.get(), output.get(), errors.get()});
  if (!child) return FileError(arguments.front(), errno);
  const int status = child.Wait();
  return CommandResult{WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
                       ContentsOf(output), ContentsOf(errors)};
}

}  // namespace truestack
