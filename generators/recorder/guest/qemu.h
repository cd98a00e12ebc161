// Finds a QEMU, and the recorder that it can bear.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/arch/architecture.h"

namespace truestack {

enum class RecorderKind { kPluginOnInternals, kPluginOnRegisterApi, kStub };

// Such as "the GDB stub".
std::string_view RecorderName(RecorderKind recorder);

struct QemuOptions {
  // A path, a name on PATH, or a directory of them. By default, the one that comes with truestack.
  std::optional<std::string> program;
  std::optional<std::string> recorder;  // "auto", "plugin" or "stub".
};

struct Qemu {
  using Version = std::pair<int, int>;

  std::string path;
  std::vector<std::string> command;  // What starts it, which ends with `path`.
  std::string_view origin;           // Such as "found on PATH".
  std::string version;               // The first line of its -version.
  Version number;
  bool has_plugins = true;
  RecorderKind recorder = RecorderKind::kStub;
  // One line for the user, if the stub was chosen because no plugin can run.
  std::optional<std::string> notice;
};

// Fails with kOutOfRange if `options.program` is a QEMU for another architecture.
absl::StatusOr<Qemu> FindQemu(const Architecture& arch, const QemuOptions& options = {});

// `cpu` may have properties after a comma.
absl::Status CheckCpuModel(const Qemu& qemu, const std::string& cpu);

}  // namespace truestack
