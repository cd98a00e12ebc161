// Finds the QEMU for an architecture, and chooses the recorder that it can bear.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/arch/architecture.h"

namespace truestack {

enum class RecorderKind { kPluginOnInternals, kPluginOnRegisterApi, kStub };

// Such as "the GDB stub".
std::string_view RecorderName(RecorderKind recorder);

struct QemuOptions {
  std::optional<std::string> program;   // A path, or a name on PATH.
  std::optional<std::string> recorder;  // "auto", "plugin" or "stub".
};

struct Qemu {
  std::string path;
  std::string version;  // The first line of its -version.
  RecorderKind recorder;
  // One line for the user, if the stub was chosen because no plugin can run.
  std::optional<std::string> notice;
};

absl::StatusOr<Qemu> FindQemu(const Architecture& arch, const QemuOptions& options = {});

}  // namespace truestack
