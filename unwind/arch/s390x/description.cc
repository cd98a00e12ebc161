// 64-bit IBM Z, which is big-endian. DWARF numbers are from its ELF ABI supplement.
//
// There is no decoder. Nor is there a frame record: r11 only keeps a copy of SP.
#include <elf.h>

#include <array>

#include "unwind/arch/architecture.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

// DWARF's number for the PSW's address is 65. No table names it, nor the control register at 32.
constexpr int kPc = 32;
constexpr int kSaveArea = 160;
// A leaf may keep the general registers that it saves in f0 to f15.
constexpr std::array kDwarfOfFloat = {16, 20, 17, 21, 18, 22, 19, 23,
                                      24, 28, 25, 29, 26, 30, 27, 31};

// larl %r1, slot
std::optional<SlotJump> MatchPltStub(ByteReader in, uint64_t address, std::optional<uint64_t>) {
  if (in.U16() != 0xc010) return std::nullopt;
  return SlotJump{address + in.S32() * int64_t{2}, address};
}

std::vector<Register> Registers() {
  std::vector<Register> registers;
  registers.reserve(34);
  for (int n = 0; n < 16; ++n)
    registers.push_back({"r" + std::to_string(n), n, n, 2 + n, n == 15 ? "sp" : ""});
  for (int n = 0; n < 16; ++n)
    registers.push_back({"fp" + std::to_string(n), 16 + n, kDwarfOfFloat[n], 35 + n});
  registers.push_back({"mask", 32, kNoRegister, 0});
  registers.push_back({"pc", 33, kPc, 1});
  return registers;
}

std::vector<SignalTrampoline> SignalTrampolines() {
  // _sigregs, from the PSW's address on.
  std::vector<int> saved = {kPc};
  for (int n = 0; n < 16; ++n) saved.push_back(n);
  saved.insert(saved.end(), 9, kNoRegister);  // The access registers, and the FPU's control word.
  saved.insert(saved.end(), kDwarfOfFloat.begin(), kDwarfOfFloat.end());
  constexpr int kPswMask = 8;
  constexpr int kPlain = kSaveArea + 16 + kPswMask;         // After the sigcontext.
  constexpr int kRt = kSaveArea + 8 + 128 + 40 + kPswMask;  // A word, siginfo, ucontext's header.
  return {{"\x0a\x77"sv, {{0, kPlain}}, saved, 0},          // svc sigreturn
          {"\x0a\xad"sv, {{0, kRt}}, saved, 2}};            // svc rt_sigreturn
}

CodePatterns Patterns() {
  const std::string clone("\x0a\x78\xb9\x02\x00\x22\xa7\x84"sv);  // svc clone; ltgr %r2, %r2; je
  CodePatterns patterns = {.calls = {{"\xc0\xe5", 6}, {"\xa7\xe5", 4}},  // brasl and bras %r14
                           .clones = {{clone, 2}, {clone, 6}},
                           .loader_entry = "\xb9\x04\x00\x2f"sv,  // lgr %r2, %r15
                           .loader_exit = "\x07\xf8"};            // br %r8
  for (int n = 1; n < 16; ++n) {
    const auto operands = static_cast<char>(0xe0 + n);
    patterns.calls.push_back({{'\x0d', operands}, 2});  // basr %r14, %rN
  }
  patterns.calls.push_back({"\x4d\xe0", 4});  // bas %r14, offset(%rN)
  return patterns;
}

Architecture Describe() {
  return {
      .name = "s390x",
      .uname_prefixes = {"s390x"},
      .elf_machine = EM_S390,
      .word_size = 8,
      .byte_order = std::endian::big,
      .instruction_alignment = 2,
      .registers = Registers(),
      .pc = kPc,
      .sp = 15,
      .fp = 11,
      .lr = 14,
      .callee_saved = Bits({6, 7, 8, 9, 10, 11, 12, 13, 24, 25, 26, 27, 28, 29, 30, 31}),
      .linkage_area = kSaveArea,
      .register_save_area = kSaveArea,
      .code_address_mask = UINT64_MAX,
      .signal_trampolines = SignalTrampolines(),
      .match_plt_stub = MatchPltStub,
      .patterns = Patterns(),
      .syscall_result = 2,
      .exception_register = 6,
  };
}

}  // namespace

const Architecture& S390x() {
  static const auto& arch = *new Architecture(Describe());
  return arch;
}

}  // namespace truestack
