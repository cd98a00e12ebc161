#include "golden/check/peers/peer_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "absl/strings/ascii.h"

namespace truestack {
namespace {

constexpr int kPollMilliseconds = 5;
constexpr size_t kErrorBytesKept = 300;

bool PassEmbedded(std::string_view program) {
  const int fd = Descriptor::InMemory("replay", program).Release();
  return fd >= 0 && dup2(fd, kEmbeddedFd) >= 0 && fcntl(kEmbeddedFd, F_SETFD, 0) == 0;
}

int Become(const PeerCommand& command, const StandardStreams& streams) {
  setpgid(0, 0);
  ConfineThisProcess(streams);
  if (command.embedded.empty() || PassEmbedded(command.embedded))
    execvp(command.words.front().c_str(), ExecArray(command.words).data());
  dprintf(STDERR_FILENO, "cannot start: %s\n", std::strerror(errno));
  return 127;
}

// Closes `stream` at its end. Returns whether there was anything.
bool ReadSome(Descriptor& stream, std::string& text) {
  std::array<char, 1 << 16> chunk;
  const ssize_t size = read(stream.get(), chunk.data(), chunk.size());
  if (size > 0) text.append(chunk.data(), size);
  if (size == 0 || (size < 0 && errno != EAGAIN)) stream.Close();
  return size > 0;
}

}  // namespace

PeerProcess::PeerProcess(const PeerCommand& command, Seconds patience, bool takes_input)
    : patience_(patience) {
  RestartClock();
  Pipe input = Pipe::OfSockets();
  Pipe output = Pipe::Open();
  Pipe errors = Pipe::Open();
  if (input && output && errors) {
    child_ = ChildProcess::Fork([&] {
      return Become(command, {input.reader.get(), output.writer.get(), errors.writer.get()});
    });
  }
  if (!child_) end_ = {.status = UnwinderStatus::kCrashed, .message = std::strerror(errno)};
  input_ = std::move(input.writer);
  output_ = std::move(output.reader);
  errors_ = std::move(errors.reader);
  fcntl(output_.get(), F_SETFL, O_NONBLOCK);
  if (!takes_input) shutdown(input_.get(), SHUT_RDWR);
}

PeerProcess::~PeerProcess() {
  patience_ = Seconds(0);
  End();
}

void PeerProcess::RestartClock() { started_ = std::chrono::steady_clock::now(); }

bool PeerProcess::Fill() {
  if (end_ || std::chrono::steady_clock::now() - started_ > patience_) return false;
  buffer_.erase(0, std::exchange(taken_, 0));
  // A quick peer has answered by the time that the kernel returns from sending to it.
  if (ReadSome(output_, buffer_)) return true;
  std::array<pollfd, 2> streams = {{{output_.get(), POLLIN}, {errors_.get(), POLLIN}}};
  // What it started may hold the streams open after it has gone.
  if (poll(streams.data(), streams.size(), kPollMilliseconds) == 0 && child_.HasExited() &&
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
    const ssize_t sent =
        send(input_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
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
  shutdown(input_.get(), SHUT_RDWR);
  while (Fill()) continue;
  const bool hung = !child_.HasExited();
  const int status = child_.KillGroup();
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
