// The socket that QEMU's GDB stub listens on, in a directory that only this user can enter.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace truestack {

class StubSocket {
 public:
  static absl::StatusOr<std::unique_ptr<StubSocket>> Create();

  StubSocket(const StubSocket&) = delete;
  StubSocket& operator=(const StubSocket&) = delete;
  // Removes the socket and the directory. A connection outlives them.
  ~StubSocket();

  // The path goes through the directory's descriptor, since a socket's holds only about 100 bytes.
  // QEMU also holds our end, or when we are killed it would let the guest run, and crash aloud.
  std::vector<int> fds_for_qemu() const { return {directory_fd_, socket_}; }
  std::string path() const;

  // Gives the connected socket away, or -1 while QEMU is not listening.
  int Connect();

 private:
  explicit StubSocket(std::string directory);

  std::string directory_;
  int directory_fd_;
  int socket_;
};

}  // namespace truestack
