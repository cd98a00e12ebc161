#include "generators/kernel_model/target.h"

#include <algorithm>
#include <cstdlib>

namespace truestack {
namespace {

using enum Syscall;

Target I686Target() {
  return {
      .arch = &I686(),
      .uname = "i686",
      .triple = "i686-linux-gnu",
      .multiarch = "i386-linux-gnu",
      .qemu = "qemu-i386",
      .qemu_cpu = "max",
      .qemu_register_prefix = "x86",
      .wider_kernel = &X86_64(),
      .walk = {.next_offset = 0, .return_offset = 4, .alignment = 1, .must_rise = false},
      .signal_number_register = kNoRegister,
      .signal_frame = {.pc = 64, .sp = 36},
      .siginfo_frame = {.pc = 220, .sp = 192},
      .pop_opcodes = "\x58\x59\x5a\x5b\x5d\x5e\x5f",
      .read_timestamp_code = "\x0f\x31",
      .syscalls = {{kChangeMappings, {90, 91, 117, 125, 163, 192, 397, 398}},
                   {kSigaction, {174}},
                   {kOldSigaction, {67}},
                   {kSigprocmask, {126, 175}},
                   {kSigreturn, {119, 173}},
                   {kExit, {1, 252}},
                   {kExec, {11, 358}},
                   {kPrctl, {172}},
                   {kGetrandom, {355}},
                   {kSysinfo, {116}},
                   {kStatx, {383}}},
  };
}

Target X86_64Target() {
  constexpr SignalFrameLayout kFrame = {.pc = 176, .sp = 168, .first_argument = 112};
  return {
      .arch = &X86_64(),
      .uname = "x86_64",
      .triple = "x86_64-linux-gnu",
      .multiarch = "x86_64-linux-gnu",
      .qemu = "qemu-x86_64",
      .qemu_cpu = "max",
      .qemu_register_prefix = "x86",
      .walk = {.next_offset = 0, .return_offset = 8, .alignment = 1, .must_rise = false},
      .signal_number_register = 5,
      .signal_frame = kFrame,
      .siginfo_frame = kFrame,
      .pop_opcodes = "\x58\x59\x5a\x5b\x5d\x5e\x5f",
      .read_timestamp_code = "\x0f\x31",
      .syscalls = {{kChangeMappings, {9, 10, 11, 25, 30, 67}},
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
                   {kStatx, {332}}},
  };
}

Target Armv7Target() {
  return {
      .arch = &Armv7(),
      .uname = "armv7l",
      .triple = "arm-linux-gnueabihf",
      .multiarch = "arm-linux-gnueabihf",
      .qemu = "qemu-arm",
      .qemu_cpu = "max",
      .qemu_register_prefix = "arm",
      .wider_kernel = &Aarch64(),
      .walk = {.next_offset = -12, .return_offset = -4, .alignment = 4, .must_rise = true},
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

Target Aarch64Target() {
  constexpr SignalFrameLayout kFrame = {.pc = 568, .sp = 560, .lr = 552, .first_argument = 312};
  return {
      .arch = &Aarch64(),
      .uname = "aarch64",
      .triple = "aarch64-linux-gnu",
      .multiarch = "aarch64-linux-gnu",
      .qemu = "qemu-aarch64",
      // The architected signing algorithm is several times slower to emulate.
      .qemu_cpu = "max,pauth-impdef=on",
      .qemu_register_prefix = "aarch64",
      .walk = {.next_offset = 0, .return_offset = 8, .alignment = 8, .must_rise = true},
      .chain_address_mask = ~(uint64_t{0x7f} << 48),
      .register_added_to_fp = "lr",
      .signal_number_register = 0,
      .signal_frame = kFrame,
      .siginfo_frame = kFrame,
      .syscalls = {{kChangeMappings, {196, 197, 215, 216, 222, 226}},
                   {kSigaction, {134}},
                   {kSigprocmask, {135}},
                   {kSigreturn, {139}},
                   {kExit, {93, 94}},
                   {kExec, {221, 281}},
                   {kPrctl, {167}},
                   {kGetrandom, {278}},
                   {kSysinfo, {179}},
                   {kFstat, {80}},
                   {kFstatat, {79}},
                   {kStatx, {291}}},
  };
}

}  // namespace

Syscall Target::SyscallOf(int64_t number) const {
  for (const auto& [syscall, numbers] : syscalls) {
    if (std::find(numbers.begin(), numbers.end(), number) != numbers.end()) return syscall;
  }
  return kOther;
}

const Target& TargetOf(const Architecture& arch) {
  static const auto& targets =
      *new std::vector{I686Target(), X86_64Target(), Armv7Target(), Aarch64Target()};
  for (const Target& target : targets) {
    if (target.arch == &arch) return target;
  }
  std::abort();
}

}  // namespace truestack
