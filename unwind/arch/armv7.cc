// 32-bit Arm, in ARM and Thumb state. perf, DWARF and GDB number r0 to r15 alike.
#include <elf.h>

#include <array>

#include "unwind/arch/architecture.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

Architecture Describe() {
  Architecture arch = {
      .name = "armv7",
      .uname_prefixes = {"armv", "armhf"},
      .elf_machine = EM_ARM,
      .word_size = 4,
      .pc = 15,
      .sp = 13,
      .fp = 11,
      .lr = 14,
      .callee_saved = Bits({4, 5, 6, 7, 8, 9, 10, 11}),
      .code_address_mask = UINT32_MAX - 1,
      // The record of -mapcs-frame, which is the one that the kernel walks.
      .frame_record = {.next = -12, .return_address = -4, .is_standard = false},
      .lazy_binding = {.size = 4, .return_address = 0},

      .compat_registers = {{30, 14}, {31, 13}, {32, 15}},
  };
  constexpr std::array kNamed = {"fp", "ip", "sp", "lr", "pc"};
  std::vector<int> saved;
  for (int n = 0; n < 16; ++n) {
    arch.registers.push_back({n < 11 ? "r" + std::to_string(n) : kNamed[n - 11], n, n, n});
    saved.push_back(n);
  }

  // Each is `mov r7, #NUMBER; svc`, for sigreturn and then for rt_sigreturn.
  const auto add = [&](std::string_view code, int svc, int context) {
    arch.signal_trampolines.push_back({code, {{0, context}, {svc, context}}, saved});
  };
  constexpr int kPlain = 20 + 12;  // The ucontext's header, then the sigcontext's.
  constexpr int kRt = 128 + kPlain;
  // The kernel's, in ARM and in Thumb state.
  add("\x77\x70\xa0\xe3\x77\x00\x90\xef"sv, 4, kPlain);
  add("\xad\x70\xa0\xe3\xad\x00\x90\xef"sv, 4, kRt);
  add("\x77\x27\x00\xdf"sv, 2, kPlain);
  add("\xad\x27\x00\xdf"sv, 2, kRt);
  // A C library's, in ARM and in Thumb state.
  add("\x77\x70\xa0\xe3\x00\x00\x00\xef"sv, 4, kPlain);
  add("\xad\x70\xa0\xe3\x00\x00\x00\xef"sv, 4, kRt);
  add("\x4f\xf0\x77\x07\x00\xdf"sv, 4, kPlain);
  add("\x4f\xf0\xad\x07\x00\xdf"sv, 4, kRt);
  return arch;
}

}  // namespace

const Architecture& Armv7() {
  static const auto& arch = *new Architecture(Describe());
  return arch;
}

}  // namespace truestack
