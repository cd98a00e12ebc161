// A guest that is being traced into a channel, by whichever recorder.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "generators/recorder/qemu_process.h"

namespace truestack {

class Tracer {
 public:
  virtual ~Tracer() = default;

  virtual QemuProcess& qemu() = 0;
  // Lets the guest get on for a moment. Returns QEMU's status, as waitpid gives it, once it ends.
  virtual absl::StatusOr<std::optional<int>> Advance() = 0;
  // What the guest did that could not be followed, to come after its name.
  virtual std::vector<std::string> Warnings() const { return {}; }

 protected:
  static constexpr int kPollMicroseconds = 500;
};

}  // namespace truestack
