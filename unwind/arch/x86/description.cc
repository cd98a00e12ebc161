// 32-bit and 64-bit x86. DWARF numbers are from the System V i386 and AMD64 psABIs.
#include <elf.h>

#include "unwind/arch/architecture.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

// jmp *slot(%rip), jmp *slot, or jmp *slot(%ebx) with the GOT's address in ebx.
std::optional<SlotJump> MatchPltStub(ByteReader in, uint64_t address, std::optional<uint64_t> got) {
  const uint16_t opcode = in.U16();
  uint64_t base = 0;
  if (opcode == 0xa3ff && got) {
    base = *got;
  } else if (opcode != 0x25ff) {
    return std::nullopt;
  } else if (!got) {
    base = address + 6;
  }
  // A stub of 8 bytes opens with its jump. One of 16 may have endbr or a move before it.
  const uint64_t stub = address % 8 == 0 ? address : address & ~uint64_t{15};
  const uint64_t slot = base + in.S32();
  return SlotJump{got ? slot & UINT32_MAX : slot, stub};
}

Architecture DescribeI686() {
  enum Dwarf { kAx, kCx, kDx, kBx, kSp, kBp, kSi, kDi, kIp };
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
      .operand_of = [](const Register& reg) { return "%e" + reg.name; },
      .code_address_mask = UINT32_MAX,
      .frame_record = {.next = 0, .return_address = 4, .is_standard = true, .tops_frame = true},
      .signal_trampolines =
          {// pop %eax; mov $sigreturn, %eax; int $0x80
           {"\x58\xb8\x77\x00\x00\x00\xcd\x80"sv,
            {{0, kSignalNumber + kSegments}, {1, kSegments}, {6, kSegments}},
            saved},
           // mov $rt_sigreturn, %eax; int $0x80
           {"\xb8\xad\x00\x00\x00\xcd\x80"sv, {{0, kRt}, {5, kRt}}, saved}},
      .lazy_binding = {.size = 12, .return_address = 8},
      .match_plt_stub = MatchPltStub,
  };
}

Architecture DescribeX86_64() {
  enum Dwarf { kAx, kDx, kCx, kBx, kSi, kDi, kBp, kSp, kIp = 16 };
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
      .operand_of =
          [](const Register& reg) { return (reg.name[0] == 'r' ? "%" : "%r") + reg.name; },
      .safe_below_sp = 128,
      .code_address_mask = UINT64_MAX,
      .frame_record = {.next = 0, .return_address = 8, .is_standard = true, .tops_frame = true},
      // mov $rt_sigreturn, %rax; syscall
      .signal_trampolines = {{"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv,
                              {{0, kUcontextHeader}, {7, kUcontextHeader}},
                              {8, 9, 10, 11, 12, 13, 14, 15, kDi, kSi, kBp, kBx, kDx, kAx, kCx, kSp,
                               kIp}}},
      .lazy_binding = {.size = 24, .return_address = 16},
      .match_plt_stub = MatchPltStub,
  };
  for (int n = 8; n < 16; ++n) arch.registers.push_back({"r" + std::to_string(n), n + 8, n, n});
  return arch;
}

}  // namespace

const Architecture& I686() {
  static const auto& arch = *new Architecture(DescribeI686());
  return arch;
}

const Architecture& X86_64() {
  static const auto& arch = *new Architecture(DescribeX86_64());
  return arch;
}

}  // namespace truestack
