// 64-bit Arm. perf, DWARF and GDB number x0 to x30, SP and PC alike.
#include <elf.h>

#include <array>

#include "unwind/arch/architecture.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

// [bti c]; adrp x16, page; ldr x17, [x16, #offset]
std::optional<SlotJump> MatchPltStub(ByteReader in, uint64_t address, std::optional<uint64_t>) {
  const bool has_bti = in.At(in.position() - 4).U32() == 0xd503245f;
  const uint32_t adrp = in.U32();
  const uint32_t ldr = in.U32();
  if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211) return std::nullopt;
  const int64_t pages = static_cast<int32_t>((adrp >> 5) << 13 | (adrp >> 29 & 3) << 11) >> 11;
  return SlotJump{(address & ~uint64_t{0xfff}) + pages * 4096 + (ldr >> 10 & 0xfff) * uint64_t{8},
                  address - (has_bti ? 4 : 0)};
}

std::optional<Signing> SigningAfter(ByteReader code) {
  const uint32_t word = code.U32();
  // The hints paciaz, paciasp, pacibz and pacibsp, and then the four that authenticate.
  if ((word & 0xffffff1f) == 0xd503231f) {
    if (word & 0x80) return Signing::kNone;
    return (word & 0x40) ? Signing::kKeyB : Signing::kKeyA;
  }
  // The same with x30 as an operand.
  if ((word & 0xffffc81f) == 0xdac1001e) {
    if (word & 0x1000) return Signing::kNone;
    return (word & 0x400) ? Signing::kKeyB : Signing::kKeyA;
  }
  // PAuth_LR: paciasppc, pacibsppc and their forms that are no landing pad. Then autiasppc and
  // autibsppc, with a label or a register.
  if ((word & 0xffffdbff) == 0xdac183fe) return (word & 0x400) ? Signing::kKeyB : Signing::kKeyA;
  if ((word & 0xffc0001f) == 0xf380001f || (word & 0xfffff81f) == 0xdac1901e) return Signing::kNone;
  if (word == 0xd50320ff || word == 0xdac143fe) return Signing::kNone;  // xpaclri, xpaci x30
  return std::nullopt;
}

Architecture Describe() {
  Architecture arch = {
      .name = "aarch64",
      .uname_prefixes = {"aarch64", "arm64"},
      .elf_machine = EM_AARCH64,
      .word_size = 8,
      .instruction_alignment = 4,
      .compat = "armv7",
      .pc = 32,
      .sp = 31,
      .fp = 29,
      .lr = 30,
      .callee_saved = Bits({19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29}),
      .operand_of = [](const Register& reg) { return reg.name == "sp" ? reg.name : reg.alias; },
      // Linux maps user code below 2^48 unless asked not to. A signature fills the bits above.
      .code_address_mask = Bit(48) - 1,
      .signing_after = SigningAfter,
      .frame_record = {.next = 0, .return_address = 8, .is_standard = true},
      .signal_frame_has_record = true,
      .lazy_binding = {.size = 16},
      .match_plt_stub = MatchPltStub,
      .extra_perf_slots = {{46, 46}},  // VG, the length of an SVE vector.
  };
  constexpr std::array kNamed = {"lr", "sp", "pc"};
  std::vector<int> saved;
  for (int n = 0; n < 33; ++n) {
    const std::string numbered = "x" + std::to_string(n);
    arch.registers.push_back({n < 30 ? numbered : kNamed[n - 30], n, n, n, numbered});
    saved.push_back(n);
  }
  for (int n = 8; n < 16; ++n) {
    const std::string name = "d" + std::to_string(n);
    arch.vectors.push_back({name, name, 64 + n, 8});
  }
  constexpr int kContext = 128 + 176 + 8;  // siginfo, the ucontext's header, the fault address.
  // mov x8, #rt_sigreturn; svc #0
  arch.signal_trampolines = {
      {"\x68\x11\x80\xd2\x01\x00\x00\xd4"sv, {{0, kContext}, {4, kContext}}, saved}};
  return arch;
}

}  // namespace

const Architecture& Aarch64() {
  static const auto& arch = *new Architecture(Describe());
  return arch;
}

}  // namespace truestack
