// Linux and QEMU on 64-bit x86.
#include "generators/kernel_model/target.h"
#include "generators/kernel_model/x86_shape.h"

namespace truestack {

Target X86_64Target() {
  using enum Syscall;
  constexpr SignalFrameLayout kFrame = {.pc = 176, .sp = 168, .first_argument = 112};
  return {
      .uname = "x86_64",
      .triple = "x86_64-linux-gnu",
      .multiarch = "x86_64-linux-gnu",
      .debian_port = "amd64",
      .loader = "ld-linux-x86-64.so.2",
      .qemu = "qemu-x86_64",
      .qemu_cpu = "max",
      .qemu_register_prefix = "x86",
      .walk = KernelWalk{.next_offset = 0, .return_offset = 8, .alignment = 1, .must_rise = false},
      .signal_number_register = 5,
      .signal_frame = kFrame,
      .siginfo_frame = kFrame,
      .pop_opcodes = "\x58\x59\x5a\x5b\x5d\x5e\x5f",
      .read_timestamp_code = "\x0f\x31",
      .syscalls = {{kMmap, {9}},
                   {kMunmap, {11}},
                   {kMprotect, {10}},
                   {kMremap, {25}},
                   {kChangeMappings, {30, 67}},
                   {kSigaction, {13}},
                   {kSigprocmask, {14}},
                   {kSigreturn, {15}},
                   {kExit, {60, 231}},
                   {kExec, {59, 322}},
                   {kPrctl, {157}},
                   {kGetrandom, {318}},
                   {kSysinfo, {99}},
                   {kFstat, {5}},
                   {kFstatat, {262}},
                   {kStatx, {332}},
                   {kClone, {56}},
                   {kFork, {57, 58}},
                   {kKill, {62, 129, 200}},
                   {kTgkill, {234, 297}}},
      .syscall_registers = {.number = 0, .arguments = {5, 4, 3, 10, 8, 9}, .result = 0},
      .read_shape = ReadX86Shape,
  };
}

}  // namespace truestack
