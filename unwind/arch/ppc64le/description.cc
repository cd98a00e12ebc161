// Little-endian 64-bit POWER, by the 64-bit ELF V2 ABI. r31 is a frame pointer only in functions
// that move SP. Every other frame is found through its back chain.
#include <elf.h>

#include "unwind/arch/architecture.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

// DWARF's numbers from 32 on start with the floating-point registers, which no rule depends on.
constexpr int kPc = 32;
constexpr int kLr = 33;
constexpr int kCtr = 34;

// [std r2, 24(r1)]; [addis r12, r2, high]; ld r12, low(r2 or r12); mtctr r12; bctr
// POWER10 has `pld r12, slot` in place of the first three.
std::optional<SlotJump> MatchPltStub(ByteReader in, uint64_t address, std::optional<uint64_t> got) {
  constexpr uint64_t kTocBias = 0x8000;
  const size_t start = in.position();
  uint64_t slot = got.value_or(0) + kTocBias;
  uint32_t word = in.U32();
  if (word == 0xf8410018) word = in.U32();
  if (word >> 18 == 0x04100000 >> 18) {
    const uint64_t high = static_cast<int32_t>(word << 14) >> 14;
    slot = address + (in.position() - 4 - start) + (high << 16);
    if (word = in.U32(); word >> 16 != 0xe580) return std::nullopt;
    slot += word & 0xffff;
  } else {
    const bool is_far = word >> 16 == 0x3d82;
    if (is_far) {
      slot += static_cast<int16_t>(word) * int64_t{65536};
      word = in.U32();
    }
    if (word >> 16 != (is_far ? 0xe98c : 0xe982)) return std::nullopt;
    slot += static_cast<int16_t>(word);
  }
  if (in.U32() != 0x7d8903a6 || in.U32() != 0x4e800420) return std::nullopt;
  return SlotJump{slot, address, address + (in.position() - start)};
}

std::vector<Register> Registers() {
  std::vector<Register> registers;
  registers.reserve(45);
  for (int n = 0; n < 32; ++n)
    registers.push_back({"r" + std::to_string(n), n, n, n, n == 1 ? "sp" : ""});
  registers.insert(registers.end(), {{"nip", 32, kPc, 64, "pc"},
                                     {"msr", 33, kNoRegister, 65},
                                     {"orig_r3", 34, kNoRegister, kNoRegister},
                                     {"ctr", 35, kCtr, 68},
                                     {"link", 36, kLr, 67},
                                     {"xer", 37, kNoRegister, 69},
                                     {"ccr", 38, kNoRegister, 66}});
  for (const char* name : {"softe", "trap", "dar", "dsisr", "sier", "mmcra"})
    registers.push_back({name, registers.back().perf + 1, kNoRegister, kNoRegister});
  return registers;
}

std::vector<VectorRegister> Vectors() {
  std::vector<VectorRegister> vectors;
  const auto add = [&](const char* file, int n, int column, int size) {
    vectors.push_back({file + std::to_string(n), std::to_string(column), column, size});
  };
  for (int n = 14; n < 32; ++n) add("f", n, 32 + n, 8);
  for (int n = 20; n < 32; ++n) add("v", n, 77 + n, 16);
  for (int n = 2; n < 5; ++n) {
    add("cr", n, 68 + n, 4);
    vectors.back().field_shift = 28 - 4 * n;
  }
  return vectors;
}

// The saved registers are a pt_regs, whose order perf keeps.
std::vector<SignalTrampoline> SignalTrampolines(const std::vector<Register>& registers) {
  std::vector<int> saved;
  for (const Register& reg : std::span(registers).first(37)) saved.push_back(reg.dwarf);
  constexpr int kDummyFrame = 128;
  constexpr int kContext =
      40 + 128 + 64;  // The ucontext's header and mask, the sigcontext's header.
  constexpr int kAboveDummy = kDummyFrame + kContext;
  // addi r1, r1, 128; li r0, rt_sigreturn; sc. QEMU's has only the last two, so it comes second.
  constexpr auto kCode = "\x80\x00\x21\x38\xac\x00\x00\x38\x02\x00\x00\x44"sv;
  return {{.code = kCode,
           .instructions = {{0, kAboveDummy}, {4, kContext}, {8, kContext}},
           .saved = saved,
           .is_only_in_vdso = true},
          {kCode.substr(4), {{0, kAboveDummy}, {4, kAboveDummy}}, saved},
          // QEMU 7.2 leaves the gap of a 32-bit frame too.
          {kCode.substr(4), {{0, kAboveDummy + 16}, {4, kAboveDummy + 16}}, saved, 8}};
}

Architecture Describe() {
  return {
      .name = "ppc64le",
      .uname_prefixes = {"ppc64le"},
      .elf_machine = EM_PPC64,
      .word_size = 8,
      .instruction_alignment = 4,
      .registers = Registers(),
      .pc = kPc,
      .sp = 1,
      .fp = 31,
      .lr = kLr,
      .callee_saved = Bit(32) - Bit(14),
      .vectors = Vectors(),
      .dwarf_registers = 32,
      // The vDSO's signal frame keeps the PC in 67.
      .other_columns = {{65, kLr}, {66, kCtr}, {67, kPc}},
      .linkage_area = 32,
      .red_zone = 288,
      .safe_below_sp = 512,
      .code_address_mask = UINT64_MAX,
      .back_chain = BackChainLayout{.return_address = 16},
      .signal_trampolines = SignalTrampolines(Registers()),
      .match_plt_stub = MatchPltStub,
      .longest_stub_among_code = 20,
      .local_entry_offset = 8,
      .syscall_result = 3,
      .exception_register = 3,
  };
}

}  // namespace

const Architecture& Ppc64le() {
  static const auto& arch = *new Architecture(Describe());
  return arch;
}

}  // namespace truestack
