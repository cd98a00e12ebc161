// Linux and QEMU on 64-bit IBM Z. Linux 6.1 walks no user stack there.
#include "generators/kernel_model/target.h"

namespace truestack {

Target S390xTarget() {
  using enum Syscall;
  return {
      .uname = "s390x",
      .triple = "s390x-linux-gnu",
      .multiarch = "s390x-linux-gnu",
      .debian_port = "s390x",
      .loader = "ld64.so.1",
      .qemu = "qemu-s390x",
      .qemu_cpu = "max",
      .qemu_register_prefix = "s390",
      // f0 to f15 are the first halves of the vector registers, which follow r0 to r15.
      .hidden_registers = {.first = 35, .anchor = 2, .offset = 128, .stride = 16},
      .signal_number_register = 4,
      .signal_frame = {.pc = 184, .sp = 312, .lr = 304, .first_argument = 208},
      .siginfo_frame = {.pc = 344, .sp = 472, .lr = 464, .first_argument = 368},
      .syscalls = {{kChangeMappings, {90, 91, 117, 125, 163, 397, 398}},
                   {kSigaction, {174}},
                   {kOldSigaction, {67}},
                   {kSigprocmask, {126, 175}},
                   {kSigreturn, {119, 173}},
                   {kExit, {1, 248}},
                   {kExec, {11, 354}},
                   {kPrctl, {172}},
                   {kGetrandom, {349}},
                   {kSysinfo, {116}},
                   {kFstat, {108}},
                   {kFstatat, {293}},
                   {kStatx, {379}}},
      .stat = {.blocks = 112, .access_time = 56},
  };
}

}  // namespace truestack
