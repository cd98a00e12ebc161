// Linux and QEMU on 32-bit Arm.
#include "generators/kernel_model/target.h"

namespace truestack {
namespace {

InstructionShape ReadArmShape(ByteReader code, uint64_t pc, const Machine& machine) {
  using enum InstructionShape::Kind;
  constexpr uint64_t kKernelHelpers = 0xffff0000;
  constexpr int kCpsr = 25;
  constexpr uint64_t kThumbState = 0x20;
  if (pc >= kKernelHelpers) return {4, kEmulatedCall};
  // The traps are bkpt, and the udf that Linux takes for one.
  if (!(machine.ReadRegister(kCpsr) & kThumbState)) {
    const uint32_t word = code.U32();
    if ((word >> 24 & 0xf) == 0xf && word >> 28 != 0xf) return {4, kSyscall};
    return {4, (word & 0xfff000f0) == 0xe1200070 || word == 0xe7f001f0 ? kTrap : kPlain};
  }
  const uint16_t first = code.U16();
  if (first >= 0xe800) return {4, first == 0xf7f0 && code.U16() == 0xa000 ? kTrap : kPlain};
  if (first >> 8 == 0xdf) return {2, kSyscall};
  return {2, first >> 8 == 0xbe || first == 0xde01 ? kTrap : kPlain};
}

std::vector<VectorHome> ArmVectors() {
  std::vector<VectorHome> homes;
  for (int n = 16; n < 32; ++n)
    homes.push_back({{"d" + std::to_string(n / 2)}, 32 * (n % 2), 3168 + 4 * n});
  return homes;
}

}  // namespace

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
      .vector_homes = ArmVectors(),
      .wider_kernel = &Aarch64(),
      .walk =
          KernelWalk{.next_offset = -12, .return_offset = -4, .alignment = 4, .must_rise = true},
      .signal_number_register = 0,
      .signal_frame = {.pc = 92, .sp = 84, .lr = 88, .first_argument = 32},
      .siginfo_frame = {.pc = 220, .sp = 212, .lr = 216, .first_argument = 160},
      .returns = {{0x0fff'ffff, 0x012f'ff1e}, {0xffff'ffff, 0x4770}},                       // bx lr
      .traps = {{0xfff0'00f0, 0xe7f0'00f0}, {0xff00, 0xde00}, {0xf000'fff0, 0xa000'f7f0}},  // udf
      .syscalls = {{kMmap2, {192}},         {kOldMmap, {90}},       {kMunmap, {91}},
                   {kMprotect, {125}},      {kMremap, {163}},       {kChangeMappings, {305, 306}},
                   {kSigaction, {174}},     {kOldSigaction, {67}},  {kSigprocmask, {126, 175}},
                   {kSigreturn, {173}},     {kOldSigreturn, {119}}, {kExit, {1, 248}},
                   {kExec, {11}},           {kExecAt, {387}},       {kPrctl, {172}},
                   {kGetrandom, {384}},     {kSysinfo, {116}},      {kStatx, {397}},
                   {kClone, {120}},         {kFork, {2}},           {kVfork, {190}},
                   {kKill, {37, 178, 238}}, {kTgkill, {268, 363}}},
      .syscall_registers = {.number = 7, .arguments = {0, 1, 2, 3, 4, 5}, .result = 0},
      .read_shape = ReadArmShape,
      .witnesses = {.gdb_stops_before_clone = true},
  };
}

}  // namespace truestack
