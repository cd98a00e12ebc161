// 64-bit IBM Z, which is big-endian. DWARF numbers are from its ELF ABI supplement.
//
// There is no frame record: r11 only keeps a copy of SP.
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
      .operand_of =
          [](const Register& reg) {
            return "%" + (reg.name.starts_with("fp") ? "f" + reg.name.substr(2) : reg.name);
          },
      .linkage_area = kSaveArea,
      .register_save_area = kSaveArea,
      .code_address_mask = UINT64_MAX,
      .signal_trampolines = SignalTrampolines(),
      .match_plt_stub = MatchPltStub,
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
