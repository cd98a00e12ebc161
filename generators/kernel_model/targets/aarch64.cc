// Linux and QEMU on 64-bit Arm.
#include "generators/kernel_model/target.h"

namespace truestack {
namespace {

InstructionShape ReadAarch64Shape(ByteReader code, uint64_t /*pc*/, const Machine& /*machine*/) {
  using enum InstructionShape::Kind;
  const uint32_t word = code.U32();
  if ((word & 0xffe0001f) == 0xd4000001) return {4, kSyscall};
  if ((word & 0xffe0001f) == 0xd4200000) return {4, kTrap};
  // A pair of bytes or halves is how casp is encoded.
  const bool is_casp = (word & 0x80200000) == 0x00200000;
  if ((word & 0x3f800000) != 0x08000000 || is_casp) return {4};
  return {4, (word & Bit(22)) ? kLoadExclusive : kStoreExclusive};
}

// size:2 0010000 L pair Rs:5 o0 Rt2:5 Rn:5 Rt:5
ExclusiveAccess ReadAarch64Exclusive(ByteReader code, const Machine& machine) {
  constexpr int kZeroRegister = 31;  // As a base, it is SP, which GDB also numbers 31.
  constexpr uint64_t kWithoutTag = Bit(56) - 1;
  const uint32_t word = code.U32();
  const auto field = [&](int shift) { return static_cast<int>(word >> shift & 31); };
  const auto value = [&](int reg) { return reg == kZeroRegister ? 0 : machine.ReadRegister(reg); };
  ExclusiveAccess access = {.address = machine.ReadRegister(field(5)) & kWithoutTag,
                            .element_size = 1 << (word >> 30),
                            .elements = {value(field(0))},
                            .status_register = field(16) == kZeroRegister ? kNoRegister : field(16),
                            .success = 0};
  if (word & Bit(21)) access.elements.push_back(value(field(10)));
  return access;
}

// With SVE, d8 is the start of z8, which has room for the longest vector.
std::vector<VectorHome> Aarch64Vectors() {
  std::vector<VectorHome> homes;
  for (int n = 8; n < 16; ++n)
    homes.push_back({{"v" + std::to_string(n), "z" + std::to_string(n)}, 0, 3120 + 256 * n});
  return homes;
}

}  // namespace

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
      .vector_homes = Aarch64Vectors(),
      .walk = KernelWalk{.next_offset = 0, .return_offset = 8, .alignment = 8, .must_rise = true},
      .chain_address_mask = ~(uint64_t{0x7f} << 48),
      .register_added_to_fp = "lr",
      .signal_number_register = 0,
      .signal_frame = kFrame,
      .siginfo_frame = kFrame,
      .returns = {{0xffff'fc1f, 0xd65f'0000}, {0xffff'fbff, 0xd65f'0bff}},  // ret, retaa
      .traps = {{0xffff'0000, 0}},                                          // udf
      .syscalls = GenericSyscalls(),
      .syscall_registers = {.number = 8, .arguments = {0, 1, 2, 3, 4, 5}, .result = 0},
      .read_shape = ReadAarch64Shape,
      .read_exclusive = ReadAarch64Exclusive,
  };
}

}  // namespace truestack
