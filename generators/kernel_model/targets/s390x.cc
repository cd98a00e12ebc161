// Linux and QEMU on 64-bit IBM Z. Linux 6.1 walks no user stack there.
#include "generators/kernel_model/target.h"

namespace truestack {
namespace {

InstructionShape ReadS390xShape(ByteReader code, uint64_t /*pc*/, const Machine& /*machine*/) {
  using enum InstructionShape::Kind;
  const uint16_t first = code.U16();
  if (first >> 8 == 0x0a) return {2, kSyscall, first & 0xff};
  if (first == 0x0001) return {2, kTrap};
  return {first < 0x4000 ? 2 : first < 0xc000 ? 4 : 6};
}

}  // namespace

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
      .first_trampoline = "\x0a\x77",
      .returns = {{0xff0f'ffff, 0x070e'0000}},  // bcr MASK, %r14
      .traps = {{0xff00'0000, 0}},              // Operation code 0
      .syscalls = {{kOldMmap, {90}},
                   {kMunmap, {91}},
                   {kMprotect, {125}},
                   {kMremap, {163}},
                   {kChangeMappings, {117, 397, 398}},
                   {kSigaction, {174}},
                   {kOldSigaction, {67}},
                   {kSigprocmask, {126, 175}},
                   {kSigreturn, {173}},
                   {kOldSigreturn, {119}},
                   {kExit, {1, 248}},
                   {kExec, {11}},
                   {kExecAt, {354}},
                   {kPrctl, {172}},
                   {kGetrandom, {349}},
                   {kSysinfo, {116}},
                   {kFstat, {108}},
                   {kFstatat, {293}},
                   {kStatx, {379}},
                   {kClone, {120}},
                   {kFork, {2}},
                   {kVfork, {190}},
                   {kKill, {37, 178, 237}},
                   {kTgkill, {241, 330}}},
      .stat = {.blocks = 112, .access_time = 56},
      .syscall_registers = {.number = 3,
                            .arguments = {4, 5, 6, 7, 8, 9},
                            .result = 4,
                            .clone_flags = 1},
      .read_shape = ReadS390xShape,
      .witnesses = {.gdb_stops_at_signals = true, .library_calls_coroutines = true},
  };
}

}  // namespace truestack
