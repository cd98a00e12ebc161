// Works out how to run each program of a recording: its QEMU, CPU, sysroot and environment.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "generators/kernel_model/target.h"
#include "generators/recorder/guest/program_file.h"
#include "generators/recorder/guest/qemu.h"

namespace truestack {

class ElfFile;

// For runs whose results are compared with earlier ones.
inline constexpr uint64_t kFixedSeed = 1;

// Whether TRUESTACK_BUNDLED_LIBC is set.
bool WantsBundledLibc();

struct GuestOptions {
  std::vector<std::string> command;      // The program and its arguments.
  std::vector<std::string> sysroots;     // A program takes the first that has its loader.
  std::vector<std::string> environment;  // NAME=VALUE, added to a small fixed one, or to ours.
  bool inherits_environment = false;
  std::vector<int> descriptors;  // Those of ours that it gets, beside the standard streams.
  // For all but the system's own programs, in place of the system's C library.
  bool uses_bundled_libc = WantsBundledLibc();
  std::optional<std::string> cpu;
  std::optional<uint64_t> seed = kFixedSeed;  // With none, its random bytes are real.
  // Without `seed`, for a guest that can sign pointers. Another process can then have its keys.
  std::optional<uint64_t> key_seed;
  QemuOptions qemu;
};

struct Guest {
  const Target* target;
  Qemu qemu;
  std::string program;                 // An absolute path.
  std::vector<std::string> arguments;  // From argv[0] on.
  std::string sysroot;
  std::vector<std::string> environment;
  std::string cpu;
  std::optional<uint64_t> seed;   // QEMU's own.
  uint64_t stack_size = 8 << 20;  // Otherwise it would follow the caller's limit.
};

// A command may start programs of several architectures, so a setting that does not fit one program
// may be meant for another.
class GuestSetup {
 public:
  explicit GuestSetup(GuestOptions options) : options_(std::move(options)) {}

  const GuestOptions& options() const { return options_; }
  absl::StatusOr<ProgramFile> FindCommand() const;
  absl::StatusOr<Guest> PrepareCommand(const ProgramFile& program);
  // For a program that another one runs. Fails with kNotFound if its loader is nowhere.
  absl::StatusOr<Guest> Prepare(const ProgramFile& program, std::vector<std::string> arguments,
                                std::vector<std::string> environment);
  // Takes out what was added to it for an earlier program's sysroot.
  std::vector<std::string> WithoutOurs(std::vector<std::string> environment) const;

  // Why a setting did not fit the command, if no later program took it either.
  absl::Status ExpectEachSettingUsed() const;

 private:
  struct Machine {
    Qemu qemu;
    std::string cpu;
  };

  absl::StatusOr<Guest> Prepare(const ProgramFile& file, bool is_command,
                                std::vector<std::string> arguments,
                                std::vector<std::string> environment);
  absl::StatusOr<Machine> ChooseMachine(const Target& target);
  absl::StatusOr<std::string> ChooseSysroot(const ElfFile& program, bool is_command,
                                            bool is_systems);
  // Returns whether `flag` fits, which it does if there is no `misfit`.
  bool Note(const std::string& flag, const absl::Status& misfit);

  GuestOptions options_;
  std::map<const Target*, Machine> machines_;
  std::map<const Architecture*, std::string> given_sysroots_;  // Those that have been taken.
  std::set<std::string> added_directories_;
  std::map<std::string, absl::Status> misfits_;  // By flag. One that has been used is OK.
};

// For the command alone.
absl::StatusOr<Guest> PrepareGuest(const GuestOptions& options);

struct HostCommand {
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::optional<std::string> program = std::nullopt;  // Unless the first argument names it.
};

// How to start QEMU on the guest, with `flags` for QEMU itself.
HostCommand QemuCommand(const Guest& guest, const std::vector<std::string>& flags);

}  // namespace truestack
