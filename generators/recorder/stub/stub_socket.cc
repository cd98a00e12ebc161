#include "generators/recorder/stub/stub_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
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

}  // namespace truestack
