// Works out how to run a program: the QEMU, the recorder that it can bear, the sysroot and the
// environment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "generators/kernel_model/target.h"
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

class ElfFile;

// For runs whose results are compared with earlier ones.
inline constexpr uint64_t kFixedSeed = 1;

struct GuestOptions {
  std::vector<std::string> command;  // The program and its arguments.
  std::optional<std::string> sysroot;
  std::vector<std::string> environment;  // NAME=VALUE, added to a small fixed one.
  std::optional<std::string> cpu;
  std::optional<uint64_t> seed = kFixedSeed;  // With none, its random bytes are real.
  QemuOptions qemu;
};

struct Guest {
  const Target* target;
  Qemu qemu;
  std::vector<std::string> command;  // With an absolute program.
  std::string sysroot;
  std::vector<std::string> environment;
  std::string cpu;
  std::optional<uint64_t> seed;
};

// The directory that holds the program's loader: `given`, Debian's cross sysroot, or the root.
absl::StatusOr<std::string> ChooseSysroot(const std::optional<std::string>& given,
                                          const ElfFile& program, const Target& target);

absl::StatusOr<Guest> PrepareGuest(const GuestOptions& options);

struct HostCommand {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
};

// How to start QEMU on the guest, with `flags` for QEMU itself.
HostCommand QemuCommand(const Guest& guest, const std::vector<std::string>& flags);

}  // namespace truestack
