#include "generators/recorder/stub/remote.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

constexpr int kPollMilliseconds = 10;
constexpr int kPatienceSeconds = 60;

std::string ChecksumOf(std::string_view packet) {
  const auto sum = static_cast<uint8_t>(std::accumulate(packet.begin(), packet.end(), 0));
  return absl::StrCat(absl::Hex(sum, absl::kZeroPad2));
}

// The numbers that the guest's own descriptors get must not depend on what we have open.
Descriptor OutOfTheWay(Descriptor descriptor) {
  constexpr int kHigh = 200;
  Descriptor moved(fcntl(descriptor.get(), F_DUPFD_CLOEXEC, kHigh));
  return std::move(moved ? moved : descriptor);
}

}  // namespace

absl::StatusOr<std::unique_ptr<StubSocket>> StubSocket::Create() {
  std::unique_ptr<StubSocket> made(new StubSocket());
  ASSIGN_OR_RETURN(made->directory_, TemporaryDirectory::Create());
  const std::string& directory = made->directory_->path();
  made->opened_ = OutOfTheWay(Descriptor::Open(directory.c_str(), O_PATH));
  made->socket_ = OutOfTheWay(Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)));
  if (!made->opened_ || !made->socket_) return FileError(directory, errno);
  return made;
}

Descriptor StubSocket::Connect() {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path().copy(address.sun_path, sizeof(address.sun_path) - 1);
  if (connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0)
    return {};
  return std::move(socket_);
}

void Remote::Fail(const std::string& reason) {
  if (std::exchange(is_open_, false)) status_ = absl::DataLossError("QEMU's GDB stub " + reason);
}

void Remote::Write(std::string_view bytes) {
  while (is_open_ && !bytes.empty()) {
    const ssize_t sent = send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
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
    pollfd readable = {.fd = socket_.get(), .events = POLLIN};
    if (poll(&readable, 1, kPollMilliseconds) <= 0) break;
    std::array<char, 8192> chunk;
    const ssize_t size = recv(socket_.get(), chunk.data(), chunk.size(), 0);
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
