// 64-bit x86. DWARF numbers are from the System V AMD64 psABI.
#include <elf.h>

#include "unwind/arch/architecture.h"
#include "unwind/arch/x86_plt.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

enum Dwarf { kAx, kDx, kCx, kBx, kSi, kDi, kBp, kSp, kIp = 16 };

Architecture Describe() {
  constexpr int kUcontextHeader = 40;
  Architecture arch = {
      .name = "x86_64",
      .uname_prefixes = {"x86_64", "amd64"},
      .elf_machine = EM_X86_64,
      .word_size = 8,
      .compat = "i686",
      // The kernel refuses to sample ds, es, fs and gs, which are perf's 12 to 15.
      .registers = {{"ax", 0, kAx, 0},
                    {"bx", 1, kBx, 1},
                    {"cx", 2, kCx, 2},
                    {"dx", 3, kDx, 3},
                    {"si", 4, kSi, 4},
                    {"di", 5, kDi, 5},
                    {"bp", 6, kBp, 6},
                    {"sp", 7, kSp, 7},
                    {"ip", 8, kIp, 16},
                    {"flags", 9, kNoRegister, 17},
                    {"cs", 10, kNoRegister, 18},
                    {"ss", 11, kNoRegister, 19}},
      .pc = kIp,
      .sp = kSp,
      .fp = kBp,
      .callee_saved = Bits({kBx, kBp, 12, 13, 14, 15}),
      .code_address_mask = UINT64_MAX,
      .frame_record = {.next = 0, .return_address = 8, .is_standard = true},
      // mov $rt_sigreturn, %rax; syscall
      .signal_trampolines = {{"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv,
                              {{0, kUcontextHeader}, {7, kUcontextHeader}},
                              {8, 9, 10, 11, 12, 13, 14, 15, kDi, kSi, kBp, kBx, kDx, kAx, kCx, kSp,
                               kIp}}},
      .lazy_binding = {.size = 24, .return_address = 16},
      .match_plt_stub = MatchX86PltStub,
  };
  for (int n = 8; n < 16; ++n) arch.registers.push_back({"r" + std::to_string(n), n + 8, n, n});
  return arch;
}

}  // namespace

const Architecture& X86_64() {
  static const auto& arch = *new Architecture(Describe());
  return arch;
}

}  // namespace truestack
