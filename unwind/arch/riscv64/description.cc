// 64-bit RISC-V. perf, DWARF and GDB number x1 to x31 alike. perf has the PC in place of x0.
#include <elf.h>

#include <array>

#include "unwind/arch/architecture.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

constexpr int kPc = 32;

// auipc t3, page; ld t3, offset(t3)
std::optional<SlotJump> MatchPltStub(ByteReader in, uint64_t address, std::optional<uint64_t>) {
  const int32_t auipc = in.S32();
  const int32_t ld = in.S32();
  if ((auipc & 0xfff) != 0xe17 || (ld & 0xfffff) != 0xe3e03) return std::nullopt;
  return SlotJump{address + (auipc & ~0xfff) + (ld >> 20), address};
}

Architecture Describe() {
  Architecture arch = {
      .name = "riscv64",
      .uname_prefixes = {"riscv64"},
      .elf_machine = EM_RISCV,
      .word_size = 8,
      .instruction_alignment = 2,
      .registers = {{"pc", 0, kPc, kPc}},
      .pc = kPc,
      .sp = 2,
      .fp = 8,
      .lr = 1,
      .alternate_lr = 5,  // t0
      .callee_saved = Bits({8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27}),
      .operand_of = [](const Register& reg) { return reg.name; },
      .code_address_mask = UINT64_MAX,
      .frame_record = {.next = -16, .return_address = -8, .is_standard = true},
      .chain_starts_with_lr = true,
      .match_plt_stub = MatchPltStub,
      .syscall_result = 10,
      .exception_register = 10,
  };
  constexpr std::array kNames = {"zero", "ra", "sp",  "gp",  "tp", "t0", "t1", "t2",
                                 "s0",   "s1", "a0",  "a1",  "a2", "a3", "a4", "a5",
                                 "a6",   "a7", "s2",  "s3",  "s4", "s5", "s6", "s7",
                                 "s8",   "s9", "s10", "s11", "t3", "t4", "t5", "t6"};
  std::vector<int> saved = {kPc};
  for (int n = 1; n < 32; ++n) {
    arch.registers.push_back({kNames[n], n, n, n, n == arch.fp ? "fp" : "x" + std::to_string(n)});
    saved.push_back(n);
  }
  for (int n = 0; n < 12; ++n) {
    const std::string name = "fs" + std::to_string(n);
    arch.vectors.push_back({name, name, n < 2 ? 40 + n : 48 + n, 8});
  }
  constexpr int kContext = 128 + 176;  // siginfo, and the ucontext's header.
  // li a7, rt_sigreturn; ecall
  arch.signal_trampolines = {
      {"\x93\x08\xb0\x08\x73\x00\x00\x00"sv, {{0, kContext}, {4, kContext}}, saved}};
  return arch;
}

}  // namespace

const Architecture& Riscv64() {
  static const auto& arch = *new Architecture(Describe());
  return arch;
}

}  // namespace truestack
