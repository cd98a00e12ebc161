// Linux and QEMU on 64-bit RISC-V.
#include "generators/kernel_model/target.h"

namespace truestack {

Target Riscv64Target() {
  constexpr SignalFrameLayout kFrame = {.pc = 304, .sp = 320, .lr = 312, .first_argument = 384};
  return {
      .uname = "riscv64",
      .triple = "riscv64-linux-gnu",
      .multiarch = "riscv64-linux-gnu",
      .qemu = "qemu-riscv64",
      .qemu_cpu = "rv64",
      .qemu_register_prefix = "riscv",
      .walk = KernelWalk{.next_offset = -16,
                         .return_offset = -8,
                         .alignment = 8,
                         .must_rise = false,
                         .starts_with_lr = true,
                         .stops_at_zero = true},
      .signal_number_register = 10,
      .signal_frame = kFrame,
      .siginfo_frame = kFrame,
      .syscalls = GenericSyscalls(),
  };
}

}  // namespace truestack
