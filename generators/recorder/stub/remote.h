// The connection to QEMU's GDB stub: its socket, and GDB's remote protocol as far as the stub
// speaks it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "unwind/io/descriptor.h"
#include "unwind/io/temporary_directory.h"

namespace truestack {

// The socket that QEMU's GDB stub listens on, in a directory that only this user can enter.
// A connection outlives both.
class StubSocket {
 public:
  static absl::StatusOr<std::unique_ptr<StubSocket>> Create();

  // The path goes through the directory's descriptor, since a socket's holds only about 100 bytes.
  // QEMU also holds our end, or when we are killed it would let the guest run, and crash aloud.
  std::vector<int> fds_for_qemu() const { return {opened_.get(), socket_.get()}; }
  std::string path() const { return opened_.path() + "/stub"; }

  // Gives the connected socket away. It is empty while QEMU is not listening.
  Descriptor Connect();

 private:
  StubSocket() = default;

  std::unique_ptr<TemporaryDirectory> directory_;
  Descriptor opened_;  // That directory.
  Descriptor socket_;
};

class Remote {
 public:
  // Takes a connected socket.
  explicit Remote(Descriptor socket) : socket_(std::move(socket)) {}

  // Once the stub has gone or failed, nothing is sent, and replies are empty.
  bool is_open() const { return is_open_; }
  // The stub's going is no error.
  const absl::Status& status() const { return status_; }
  void Fail(const std::string& reason);

  void Send(std::string_view packet);
  // Says what the first question at the next stop will be. It is sent while the guest still runs,
  // so that the stub need not sleep until it comes.
  void AskAhead(std::string_view packet) { ahead_ = std::string(packet); }
  // The next packet, if it comes within a few milliseconds.
  std::optional<std::string> Poll();
  std::string Ask(std::string_view packet);
  // Fails unless the reply is "OK".
  void Order(std::string_view packet);
  // The stub waits for this after each packet. Send() does it too, which saves a write.
  void Acknowledge();

 private:
  void Write(std::string_view bytes);

  Descriptor socket_;
  bool is_open_ = true;
  bool owes_acknowledgement_ = false;
  absl::Status status_;
  std::string received_;
  std::string ahead_;
  bool has_asked_ahead_ = false;
};

}  // namespace truestack
