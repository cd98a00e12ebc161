// Linux and QEMU on 64-bit Arm.
#include "generators/kernel_model/target.h"

namespace truestack {

Target Aarch64Target() {
  constexpr SignalFrameLayout kFrame = {.pc = 568, .sp = 560, .lr = 552, .first_argument = 312};
  return {
      .uname = "aarch64",
      .triple = "aarch64-linux-gnu",
      .multiarch = "aarch64-linux-gnu",
      .debian_port = "arm64",
      .loader = "ld-linux-aarch64.so.1",
      .qemu = "qemu-aarch64",
      // The architected signing algorithm is several times slower to emulate.
      .qemu_cpu = "max,pauth-impdef=on",
      .qemu_register_prefix = "aarch64",
      .walk = KernelWalk{.next_offset = 0, .return_offset = 8, .alignment = 8, .must_rise = true},
      .chain_address_mask = ~(uint64_t{0x7f} << 48),
      .register_added_to_fp = "lr",
      .signal_number_register = 0,
      .signal_frame = kFrame,
      .siginfo_frame = kFrame,
      .syscalls = GenericSyscalls(),
  };
}

}  // namespace truestack
