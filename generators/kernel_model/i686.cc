// Linux and QEMU on 32-bit x86.
#include "generators/kernel_model/target.h"
#include "generators/kernel_model/x86_shape.h"

namespace truestack {

Target I686Target() {
  using enum Syscall;
  return {
      .uname = "i686",
      .triple = "i686-linux-gnu",
      .multiarch = "i386-linux-gnu",
      .debian_port = "i386",
      .loader = "ld-linux.so.2",
      .qemu = "qemu-i386",
      .qemu_cpu = "max",
      .qemu_register_prefix = "x86",
      .wider_kernel = &X86_64(),
      .walk = KernelWalk{.next_offset = 0, .return_offset = 4, .alignment = 1, .must_rise = false},
      .signal_number_register = kNoRegister,
      .signal_frame = {.pc = 64, .sp = 36},
      .siginfo_frame = {.pc = 220, .sp = 192},
      .pop_opcodes = "\x58\x59\x5a\x5b\x5d\x5e\x5f",
      .read_timestamp_code = "\x0f\x31",
      .syscalls = {{kMmap2, {192}},     {kOldMmap, {90}},        {kMunmap, {91}},
                   {kMprotect, {125}},  {kMremap, {163}},        {kChangeMappings, {117, 397, 398}},
                   {kSigaction, {174}}, {kOldSigaction, {67}},   {kSigprocmask, {126, 175}},
                   {kSigreturn, {173}}, {kOldSigreturn, {119}},  {kExit, {1, 252}},
                   {kExec, {11, 358}},  {kPrctl, {172}},         {kGetrandom, {355}},
                   {kSysinfo, {116}},   {kStatx, {383}},         {kClone, {120}},
                   {kFork, {2, 190}},   {kKill, {37, 178, 238}}, {kTgkill, {270, 335}}},
      .syscall_registers = {.number = 0, .arguments = {3, 1, 2, 6, 7, 5}, .result = 0},
      .read_shape = ReadX86Shape,
  };
}

}  // namespace truestack
