// A client of GDB's remote protocol, as far as QEMU's stub speaks it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace truestack {

class Remote {
 public:
  // Takes a connected socket.
  explicit Remote(int socket) : socket_(socket) {}
  Remote(const Remote&) = delete;
  Remote& operator=(const Remote&) = delete;
  ~Remote();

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

  int socket_;
  bool is_open_ = true;
  bool owes_acknowledgement_ = false;
  absl::Status status_;
  std::string received_;
  std::string ahead_;
  bool has_asked_ahead_ = false;
};

}  // namespace truestack
