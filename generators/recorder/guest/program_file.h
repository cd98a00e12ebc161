// What the kernel would run for a call to exec: the ELF file, after any `#!` lines.
#pragma once

#include <fcntl.h>

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/arch/architecture.h"
#include "unwind/io/descriptor.h"

namespace truestack {

// How another process sees paths.
struct PathView {
  std::string process = "/proc/self";  // Its directory, as we see it.
  // Under QEMU: what /proc/self/exe stands for, and where absolute paths are looked for first.
  std::string program;
  std::string sysroot;
};

// As execveat takes it.
struct ExecPath {
  std::string path;
  int directory = AT_FDCWD;
  int flags = 0;
};

struct ProgramFile {
  Descriptor file;
  const Architecture* arch = nullptr;  // Null if there is no description of it.
  std::string real_path;
  bool is_deleted = false;  // Or it never had a name.
  std::string named_as;     // By the call, or by the last `#!` line.
  std::string task_name;    // What the kernel calls the process.
  // For a script, what takes the place of argv[0]: interpreters, their arguments, and the script.
  std::vector<std::string> leading_arguments;
  bool only_guest_finds_it = false;  // The call's own path would lead the host's kernel elsewhere.

  std::vector<std::string> ArgumentsFor(std::vector<std::string> given) const;
};

// An error if the kernel would refuse it, or would run something other than an ELF file. It is
// kUnavailable for a file that may only be run.
absl::StatusOr<ProgramFile> ResolveProgram(const ExecPath& call, const PathView& view = {});

// Whether it is in one of the folders that the system's packages install programs in.
bool IsSystemProgram(std::string_view real_path);

}  // namespace truestack
