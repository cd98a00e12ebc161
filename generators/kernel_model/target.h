// What the recorder knows of Linux and QEMU on one architecture. The frame offsets here are kept
// apart from the engine's on purpose, so that one mistake cannot cancel itself out.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "unwind/arch/architecture.h"

namespace truestack {

// The system calls that the recorder watches.
enum class Syscall {
  kOther,
  kChangeMappings,
  kSigaction,
  kOldSigaction,
  kSigprocmask,
  kSigreturn,
  kExit,
  kExec,
  kPrctl,
  kGetrandom,
  kSysinfo,
  kFstat,
  kFstatat,
  kStatx,
};

// How the kernel follows frame pointers when it takes a sample.
struct KernelWalk {
  int next_offset;
  int return_offset;
  int alignment;
  bool must_rise;
};

// Where the interrupted registers lie, from SP at a handler's first instruction.
struct SignalFrameLayout {
  int pc;
  int sp;
  int lr;
  int first_argument;
};

struct Target {
  const Architecture* arch;
  std::string_view uname;
  std::string_view triple;     // Debian's cross sysroot is /usr/TRIPLE.
  std::string_view multiarch;  // Debian's own libraries are in lib/MULTIARCH.

  std::string_view qemu;
  std::string_view qemu_cpu;
  std::string_view qemu_register_prefix;  // Of QEMU's PREFIX_cpu_gdb_read_register.

  const Architecture* wider_kernel = nullptr;  // The 64-bit kernel that also runs its programs.
  KernelWalk walk;
  uint64_t chain_address_mask = UINT64_MAX;
  // `perf record --call-graph fp` adds this register.
  std::string_view register_added_to_fp;

  int signal_number_register;  // By GDB's numbers; kNoRegister where it is passed on the stack.
  SignalFrameLayout signal_frame;
  SignalFrameLayout siginfo_frame;

  // A call to the next instruction only fetches the PC when one of these bytes starts that one.
  std::string_view pop_opcodes;
  std::string_view read_timestamp_code;
  std::vector<std::pair<Syscall, std::vector<int>>> syscalls;

  Syscall SyscallOf(int64_t number) const;
};

const Target& TargetOf(const Architecture& arch);

inline const Target& KernelOf(const Target& task, bool is_64_bit) {
  return is_64_bit && task.wider_kernel != nullptr ? TargetOf(*task.wider_kernel) : task;
}

}  // namespace truestack
