#include "generators/recorder/stub/remote.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "unwind/io/regular_file.h"

namespace truestack {
namespace {

// The numbers that the guest's own descriptors get must not depend on what we have open.
int OutOfTheWay(int fd) {
  constexpr int kHigh = 200;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, kHigh);
  if (moved < 0) return fd;
  close(fd);
  return moved;
}

}  // namespace

StubSocket::StubSocket(std::string directory)
    : directory_(std::move(directory)),
      directory_fd_(OutOfTheWay(open(directory_.c_str(), O_PATH | O_CLOEXEC))),
      socket_(OutOfTheWay(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0))) {}

absl::StatusOr<std::unique_ptr<StubSocket>> StubSocket::Create() {
  std::error_code error;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (error) return FileError("the temporary directory", error.value());
  std::string directory = parent / "truestack-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) return FileError(parent.string(), errno);
  std::unique_ptr<StubSocket> socket(new StubSocket(directory));
  if (socket->directory_fd_ < 0 || socket->socket_ < 0) return FileError(directory, errno);
  return socket;
}

StubSocket::~StubSocket() {
  unlink(path().c_str());
  close(directory_fd_);
  close(socket_);
  rmdir(directory_.c_str());
}

std::string StubSocket::path() const {
  return absl::StrCat("/proc/self/fd/", directory_fd_, "/stub");
}

int StubSocket::Connect() {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path().copy(address.sun_path, sizeof(address.sun_path) - 1);
  if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0)
    return -1;
  return std::exchange(socket_, -1);
}

namespace {

constexpr int kPollMilliseconds = 10;
constexpr int kPatienceSeconds = 60;

std::string ChecksumOf(std::string_view packet) {
  const auto sum = static_cast<uint8_t>(std::accumulate(packet.begin(), packet.end(), 0));
  return absl::StrCat(absl::Hex(sum, absl::kZeroPad2));
}

}  // namespace

Remote::~Remote() { close(socket_); }

void Remote::Fail(const std::string& reason) {
  if (std::exchange(is_open_, false)) status_ = absl::DataLossError("QEMU's GDB stub " + reason);
}

void Remote::Write(std::string_view bytes) {
  while (is_open_ && !bytes.empty()) {
    const ssize_t sent = send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) bytes.remove_prefix(sent);
    is_open_ = sent >= 0 || errno == EINTR;
  }
}

void Remote::Acknowledge() {
  if (std::exchange(owes_acknowledgement_, false)) Write("+");
}

void Remote::Send(std::string_view packet) {
  std::string bytes = std::exchange(owes_acknowledgement_, false) ? "+$" : "$";
  Write(bytes.append(packet).append("#").append(ChecksumOf(packet)));
}

// $DATA#CHECKSUM, after the stub's own acknowledgement. QEMU compresses no reply, and escapes none
// that is read here.
std::optional<std::string> Remote::Poll() {
  while (is_open_) {
    // Any sooner, and the stub would take it for part of the last packet's read.
    if (!ahead_.empty() && !received_.empty()) {
      owes_acknowledgement_ = true;
      Send(std::exchange(ahead_, {}));
      has_asked_ahead_ = true;
    }
    if (const size_t end = received_.find('#');
        end != std::string::npos && received_.size() >= end + 3) {
      const size_t start = received_.find_first_not_of('+');
      std::string packet = received_.substr(start + 1, end - start - 1);
      if (received_[start] != '$' || received_.compare(end + 1, 2, ChecksumOf(packet)) != 0) {
        Fail("sent a damaged packet");
        break;
      }
      received_.erase(0, end + 3);
      owes_acknowledgement_ = !has_asked_ahead_;
      return packet;
    }
    // A blocked recv would also wake each time that the stub reads.
    pollfd readable = {.fd = socket_, .events = POLLIN};
    if (poll(&readable, 1, kPollMilliseconds) <= 0) break;
    std::array<char, 8192> chunk;
    const ssize_t size = recv(socket_, chunk.data(), chunk.size(), 0);
    is_open_ = size > 0;
    if (is_open_) received_.append(chunk.data(), size);
  }
  return std::nullopt;
}

std::string Remote::Ask(std::string_view packet) {
  if (!std::exchange(has_asked_ahead_, false)) Send(packet);
  // Polls are counted, as a clock would run on while the terminal has us both stopped.
  for (int polls = 0; is_open_ && polls < kPatienceSeconds * 1000 / kPollMilliseconds; ++polls) {
    if (std::optional<std::string> reply = Poll()) return *std::move(reply);
  }
  Fail("does not answer");
  return {};
}

void Remote::Order(std::string_view packet) {
  if (const std::string reply = Ask(packet); reply != "OK")
    Fail(absl::StrCat("answered '", reply, "' to '", std::string(packet), "'"));
}

}  // namespace truestack
