// Linux and QEMU on 32-bit Arm.
#include "generators/kernel_model/target.h"

namespace truestack {

Target Armv7Target() {
  using enum Syscall;
  return {
      .uname = "armv7l",
      .triple = "arm-linux-gnueabihf",
      .multiarch = "arm-linux-gnueabihf",
      .debian_port = "armhf",
      .loader = "ld-linux-armhf.so.3",
      .qemu = "qemu-arm",
      .qemu_cpu = "max",
      .qemu_register_prefix = "arm",
      .wider_kernel = &Aarch64(),
      .walk =
          KernelWalk{.next_offset = -12, .return_offset = -4, .alignment = 4, .must_rise = true},
      .signal_number_register = 0,
      .signal_frame = {.pc = 92, .sp = 84, .lr = 88, .first_argument = 32},
      .siginfo_frame = {.pc = 220, .sp = 212, .lr = 216, .first_argument = 160},
      .syscalls = {{kChangeMappings, {90, 91, 125, 163, 192, 305, 306}},
                   {kSigaction, {174}},
                   {kOldSigaction, {67}},
                   {kSigprocmask, {126, 175}},
                   {kSigreturn, {119, 173}},
                   {kExit, {1, 248}},
                   {kExec, {11, 387}},
                   {kPrctl, {172}},
                   {kGetrandom, {384}},
                   {kSysinfo, {116}},
                   {kStatx, {397}}},
  };
}

}  // namespace truestack
