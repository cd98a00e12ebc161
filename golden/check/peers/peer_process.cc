#include "golden/check/peers/peer_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "absl/strings/ascii.h"
#include "unwind/io/child_process.h"

namespace truestack {
namespace {

constexpr int kPollMilliseconds = 5;
constexpr size_t kErrorBytesKept = 300;

[[noreturn]] void Become(const PeerCommand& command, int input, int output, int errors) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(errors, STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  const std::string_view program = command.embedded;
  if (program.empty() ||
      write(memfd_create("replay", 0), program.data(), program.size()) == std::ssize(program)) {
    execvp(command.words.front().c_str(), ExecArray(command.words).data());
  }
  dprintf(STDERR_FILENO, "cannot start: %s\n", std::strerror(errno));
  _exit(127);
}

// Closes `fd` at its end.
void ReadSome(int& fd, std::string& text) {
  std::array<char, 1 << 16> chunk;
  const ssize_t size = read(fd, chunk.data(), chunk.size());
  if (size > 0) {
    text.append(chunk.data(), size);
  } else {
    close(std::exchange(fd, -1));
  }
}

}  // namespace

PeerProcess::PeerProcess(const PeerCommand& command, Seconds patience, bool takes_input)
    : patience_(patience) {
  RestartClock();
  int input[2] = {-1, -1};
  int output[2] = {-1, -1};
  int errors[2] = {-1, -1};
  // A socket, unlike a pipe, can refuse a write without a signal.
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input) == 0 &&
      pipe2(output, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0) {
    pid_ = fork();
  }
  if (pid_ == 0) Become(command, input[0], output[1], errors[1]);
  if (pid_ < 0) end_ = {.status = UnwinderStatus::kCrashed, .message = std::strerror(errno)};
  for (const int fd : {input[0], output[1], errors[1]}) close(fd);
  input_ = input[1];
  output_ = output[0];
  errors_ = errors[0];
  if (!takes_input) shutdown(input_, SHUT_RDWR);
}

PeerProcess::~PeerProcess() {
  patience_ = Seconds(0);
  End();
  for (const int fd : {input_, output_, errors_}) close(fd);
}

void PeerProcess::RestartClock() { started_ = std::chrono::steady_clock::now(); }

bool PeerProcess::HasExited() const {
  siginfo_t info = {};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

bool PeerProcess::Fill() {
  if (end_ || std::chrono::steady_clock::now() - started_ > patience_) return false;
  buffer_.erase(0, std::exchange(taken_, 0));
  std::array<pollfd, 2> streams = {{{output_, POLLIN}, {errors_, POLLIN}}};
  // What it started may hold the streams open after it has gone.
  if (poll(streams.data(), streams.size(), kPollMilliseconds) == 0 && HasExited() &&
      poll(streams.data(), streams.size(), 0) == 0) {
    return false;
  }
  if (streams[0].revents != 0) ReadSome(output_, buffer_);
  if (streams[1].revents != 0) ReadSome(errors_, last_errors_);
  last_errors_.erase(0, last_errors_.size() - std::min(last_errors_.size(), kErrorBytesKept));
  return true;
}

bool PeerProcess::Send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(input_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && (errno != EAGAIN || !Fill())) return false;
    if (sent > 0) bytes.remove_prefix(sent);
  }
  return true;
}

std::string_view PeerProcess::Take(size_t size) {
  return std::string_view(buffer_).substr(std::exchange(taken_, taken_ + size), size);
}

std::optional<std::string_view> PeerProcess::Read(size_t size) {
  while (buffer_.size() - taken_ < size) {
    if (!Fill()) return std::nullopt;
  }
  return Take(size);
}

std::optional<std::string_view> PeerProcess::ReadLine(size_t limit) {
  for (size_t searched = 0;;) {
    if (const size_t end = buffer_.find('\n', taken_ + searched); end != std::string::npos) {
      const std::string_view line = Take(end + 1 - taken_);
      return line.substr(0, line.size() - 1);
    }
    searched = buffer_.size() - taken_;
    if (searched > limit) return Take(limit + 1);
    if (Fill()) continue;
    // A last line needs no newline, unless a crash cut it short.
    if (searched > 0 && End().status == UnwinderStatus::kGraded) return Take(searched);
    return std::nullopt;
  }
}

const PeerReport& PeerProcess::End() {
  if (end_) return *end_;
  shutdown(input_, SHUT_RDWR);
  while (Fill()) continue;
  const bool hung = !HasExited();
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  int status = 0;
  waitpid(pid_, &status, 0);
  PeerReport& report = end_.emplace();
  if (!hung && status == 0) return report;
  report.status = hung ? UnwinderStatus::kHung : UnwinderStatus::kCrashed;
  report.message =
      hung ? fmt::format("no answer within {:g} s", patience_.count())
      : WIFSIGNALED(status)
          ? fmt::format("ended by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)))
          : fmt::format("exited with status {}", WEXITSTATUS(status));
  absl::StripAsciiWhitespace(&last_errors_);
  if (!last_errors_.empty())
    report.message += "; it last said: " + last_errors_.substr(last_errors_.rfind('\n') + 1);
  return report;
}

}  // namespace truestack
