// 32-bit x86. DWARF numbers are from the System V i386 psABI.
#include <elf.h>

#include "unwind/arch/architecture.h"
#include "unwind/arch/x86_plt.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

enum Dwarf { kAx, kCx, kDx, kBx, kSp, kBp, kSi, kDi, kIp };

Architecture Describe() {
  // struct sigcontext_32, from `di` on.
  const std::vector<int> saved = {kDi, kSi, kBp,         kSp,         kBx, kDx,
                                  kCx, kAx, kNoRegister, kNoRegister, kIp};
  constexpr int kSegments = 16;
  constexpr int kSignalNumber = 4;
  constexpr int kInfoAndUcontext = 12 + 128 + 20;
  constexpr int kRt = kInfoAndUcontext + kSegments;
  return {
      .name = "i686",
      .uname_prefixes = {"i386", "i486", "i586", "i686"},
      .elf_machine = EM_386,
      .word_size = 4,
      .registers = {{"ax", 0, kAx, 0},
                    {"bx", 1, kBx, 3},
                    {"cx", 2, kCx, 1},
                    {"dx", 3, kDx, 2},
                    {"si", 4, kSi, 6},
                    {"di", 5, kDi, 7},
                    {"bp", 6, kBp, 5},
                    {"sp", 7, kSp, 4},
                    {"ip", 8, kIp, 8},
                    {"flags", 9, kNoRegister, 9},
                    {"cs", 10, kNoRegister, 10},
                    {"ss", 11, kNoRegister, 11},
                    {"ds", 12, kNoRegister, 12},
                    {"es", 13, kNoRegister, 13},
                    {"fs", 14, kNoRegister, 14},
                    {"gs", 15, kNoRegister, 15}},
      .pc = kIp,
      .sp = kSp,
      .fp = kBp,
      .callee_saved = Bits({kBx, kBp, kSi, kDi}),
      .code_address_mask = UINT32_MAX,
      .frame_record = {.next = 0, .return_address = 4, .is_standard = true},
      .signal_trampolines =
          {// pop %eax; mov $sigreturn, %eax; int $0x80
           {"\x58\xb8\x77\x00\x00\x00\xcd\x80"sv,
            {{0, kSignalNumber + kSegments}, {1, kSegments}, {6, kSegments}},
            saved},
           // mov $rt_sigreturn, %eax; int $0x80
           {"\xb8\xad\x00\x00\x00\xcd\x80"sv, {{0, kRt}, {5, kRt}}, saved}},
      .lazy_binding = {.size = 12, .return_address = 8},
      .match_plt_stub = MatchX86PltStub,
  };
}

}  // namespace

const Architecture& I686() {
  static const auto& arch = *new Architecture(Describe());
  return arch;
}

}  // namespace truestack
