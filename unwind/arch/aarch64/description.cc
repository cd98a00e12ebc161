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
      // Linux maps user code below 2^48 unless asked not to. A signature fills the bits above.
      .code_address_mask = Bit(48) - 1,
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
