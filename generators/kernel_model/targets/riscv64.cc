// Linux and QEMU on 64-bit RISC-V.
#include "generators/kernel_model/target.h"

namespace truestack {
namespace {

InstructionShape ReadRiscv64Shape(ByteReader code, uint64_t /*pc*/, const Machine& /*machine*/) {
  using enum InstructionShape::Kind;
  const uint16_t low = code.U16();
  if ((low & 3) != 3) return {2, low == 0x9002 ? kTrap : kPlain};
  const uint32_t word = low | uint32_t{code.U16()} << 16;
  return {4, word == 0x00000073 ? kSyscall : word == 0x00100073 ? kTrap : kPlain};
}

std::vector<VectorHome> Riscv64Vectors() {
  std::vector<VectorHome> homes;
  homes.reserve(12);
  for (int n = 0; n < 12; ++n)
    homes.push_back({{"fs" + std::to_string(n)}, 0, 504 + 8 * (n < 2 ? 8 + n : 16 + n)});
  return homes;
}

// `jal` or `jalr` with t0, the ISA's alternate link register.
bool LinksThroughT0(ByteReader code) { return (code.U32() & 0xff7) == 0x2e7; }

}  // namespace

Target Riscv64Target() {
  constexpr SignalFrameLayout kFrame = {.pc = 304, .sp = 320, .lr = 312, .first_argument = 384};
  return {
      .uname = "riscv64",
      .triple = "riscv64-linux-gnu",
      .multiarch = "riscv64-linux-gnu",
      .qemu = "qemu-riscv64",
      .qemu_cpu = "rv64",
      .qemu_register_prefix = "riscv",
      .vector_homes = Riscv64Vectors(),
      .vector_anchor = 1,
      .walk = KernelWalk{.next_offset = -16,
                         .return_offset = -8,
                         .alignment = 8,
                         .must_rise = false,
                         .starts_with_lr = true,
                         .stops_at_zero = true},
      .signal_number_register = 10,
      .signal_frame = kFrame,
      .siginfo_frame = kFrame,
      .has_own_link = LinksThroughT0,
      .returns = {{0xffff'ffff, 0x8067}, {0xffff'ffff, 0x8082}},  // ret
      .traps = {{0xffff, 0}, {0xffff'ffff, 0xc000'1073}},         // unimp
      .syscalls = GenericSyscalls(),
      .syscall_registers = {.number = 17, .arguments = {10, 11, 12, 13, 14, 15}, .result = 10},
      .read_shape = ReadRiscv64Shape,
      .witnesses = {.gdb_stops_before_clone = true, .library_calls_coroutines = true},
  };
}

}  // namespace truestack
