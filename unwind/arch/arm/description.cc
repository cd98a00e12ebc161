// 32-bit Arm, in ARM and Thumb state. perf, DWARF and GDB number r0 to r15 alike.
#include <elf.h>

#include <array>

#include "unwind/arch/architecture.h"

namespace truestack {
namespace {

using std::string_view_literals::operator""sv;

// [bx pc, for Thumb callers]; add ip, pc, #a; add ip, ip, #b ...; ldr pc, [ip, #c]!
// or, from mold and lld: ldr ip, 1f; add ip, ip, pc; ldr pc, [ip]; 1: .word offset
std::optional<SlotJump> MatchPltStub(ByteReader in, uint64_t address, std::optional<uint64_t>) {
  const uint64_t stub = address - (in.At(in.position() - 4).U16() == 0x4778 ? 4 : 0);
  uint32_t word = in.U32();
  if (word == 0xe59fc004) return SlotJump{address + 12 + in.At(in.position() + 8).S32(), stub};
  if (word >> 12 != 0xe28fc) return std::nullopt;
  uint32_t slot = address + 8;
  do {
    slot += std::rotr(word & 0xff, static_cast<int>(word >> 8 & 0xf) * 2);
    word = in.U32();
  } while (word >> 12 == 0xe28cc);
  return SlotJump{slot + (word & 0xfff), stub};
}

Architecture Describe() {
  Architecture arch = {
      .name = "armv7",
      .uname_prefixes = {"armv", "armhf"},
      .elf_machine = EM_ARM,
      .word_size = 4,
      .instruction_alignment = 4,
      .pc = 15,
      .sp = 13,
      .fp = 11,
      .lr = 14,
      .callee_saved = Bits({4, 5, 6, 7, 8, 9, 10, 11}),
      .operand_of = [](const Register& reg) { return reg.name; },
      .code_address_mask = UINT32_MAX - 1,
      // The record of -mapcs-frame, which is the one that the kernel walks.
      .frame_record = {.next = -12, .return_address = -4, .is_standard = false},
      // That of the AAPCS.
      .generated_record =
          FrameRecordLayout{.return_address = 4, .is_standard = true, .tops_frame = true},
      .lazy_binding = {.size = 4, .return_address = 0},
      .match_plt_stub = MatchPltStub,
      .exception_register = kNoRegister,
      // A 64-bit kernel repeats LR, SP and PC in its own slots for them.
      .extra_perf_slots = {{30, 14}, {31, 13}, {32, 15}},
  };
  constexpr std::array kNamed = {"fp", "ip", "sp", "lr", "pc"};
  std::vector<int> saved;
  for (int n = 0; n < 16; ++n) {
    const std::string numbered = "r" + std::to_string(n);
    arch.registers.push_back({n < 11 ? numbered : kNamed[n - 11], n, n, n, numbered});
    saved.push_back(n);
  }
  // GCC describes d8 to d15 by their halves, in the columns that s16 to s31 once had.
  for (int n = 16; n < 32; ++n) {
    arch.vectors.push_back(
        {"s" + std::to_string(n), std::to_string(64 + n), 64 + n, 4, /*pair_column=*/256 + n / 2});
  }

  // Each is `mov r7, #NUMBER; svc`, for sigreturn and then for rt_sigreturn.
  constexpr int kPlain = 20 + 12;  // The ucontext's header, then the sigcontext's.
  constexpr int kRt = 128 + kPlain;
  const auto add = [&](std::string_view code, int svc, int context) {
    arch.signal_trampolines.push_back({code, {{0, context}, {svc, context}}, saved});
    // setup_frame() puts this in uc_flags. The other kind starts with a signal's number.
    if (context == kPlain) arch.signal_trampolines.back().frame_mark = 0x5ac3c35a;
  };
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
