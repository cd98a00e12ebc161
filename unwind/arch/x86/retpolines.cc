#include "unwind/arch/x86/retpolines.h"

#include <array>

namespace truestack::x86 {
namespace {

constexpr uint8_t kCall = 0xe8;
constexpr uint8_t kShortJump = 0xeb;
constexpr uint8_t kReturn = 0xc3;
constexpr uint8_t kBreakpoint = 0xcc;
constexpr uint64_t kCallSize = 5;
// The trap, and the padding that clang puts after it.
constexpr uint64_t kLongestTrap = 32;
constexpr uint64_t kLongestLanding = 5;
constexpr std::string_view kPause = "\xf3\x90";
constexpr std::string_view kFence = "\x0f\xae\xe8";

// A spin loop may have a pause after a real call, but it does not jump back to the pause.
bool IsTrap(std::string_view code) {
  size_t size = code.starts_with(kPause) ? kPause.size() : 0;
  if (code.substr(size).starts_with(kFence)) size += kFence.size();
  ByteReader jump(AsBytes(code.substr(size)));
  return size > 0 && jump.U8() == kShortJump && jump.U8() == 0xfe - size;
}

// Reads the landing and the return. Gives the register, or kNoRegister for the form that returns.
std::optional<int> ReadLanding(const Architecture& arch, ByteReader& in) {
  constexpr std::array kNames = {"ax", "cx", "dx",  "bx",  "sp",  "bp",  "si",  "di",
                                 "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15"};
  const uint8_t rex = arch.word_size == 8 ? in.U8() : 0x48;
  const uint8_t opcode = in.U8();
  const uint8_t modrm = in.U8();
  if ((rex & 0xfb) != 0x48 || in.U8() != 0x24) return std::nullopt;
  const bool stores = opcode == 0x89 && (modrm & 0xc7) == 0x04;
  const bool drops = opcode == 0x8d && rex == 0x48 && modrm == 0x64 && in.U8() == arch.word_size;
  if ((!stores && !drops) || in.U8() != kReturn) return std::nullopt;
  return drops ? kNoRegister : arch.FindRegister(kNames[(rex & 4) << 1 | modrm >> 3])->dwarf;
}

std::optional<Retpoline> RetpolineAt(const Code& code, uint64_t start) {
  const Architecture& arch = code.arch();
  const Bytes bytes = code.BytesAt(start);
  ByteReader in(bytes);
  if (in.U8() != kCall) return std::nullopt;
  const uint32_t trap_size = in.U32();
  if (!in.ok() || trap_size > kLongestTrap || !IsTrap(AsText(bytes).substr(kCallSize, trap_size)))
    return std::nullopt;
  in.Skip(trap_size);
  const std::optional<int> target = ReadLanding(arch, in);
  if (!target) return std::nullopt;
  Retpoline found = {
      .start = start,
      .landing = start + kCallSize + trap_size,
      .last = start + in.position() - 1,
      .target = *target,
      .may_return = arch.word_size == 4 && *target == arch.FindRegister("cx")->dwarf};

  if (in.At(in.position()).U8() == kBreakpoint) in.Skip(1);
  const uint64_t size = in.position();
  if (in.U8() != kCall || in.S32() + size + kCallSize != 0) return found;
  if (ByteReader leap(code.BytesAt(start - 2)); leap.U8() == kShortJump && leap.U8() == size) {
    found.leap = start - 2;
    found.outer = start + size;
  }
  return found;
}

bool IsLanding(const Code& code, uint64_t address) {
  ByteReader in(code.BytesAt(address));
  return ReadLanding(code.arch(), in).has_value();
}

}  // namespace

std::optional<Retpoline> RetpolineAround(const Code& code, uint64_t address) {
  ByteReader in(code.BytesAt(address));
  const uint8_t opcode = in.U8();
  if (opcode == kCall) {
    const int64_t distance = in.S32();
    if (distance >= 0) return RetpolineAt(code, address);
    if (distance < -static_cast<int64_t>(2 * kLongestTrap)) return std::nullopt;
    const std::optional<Retpoline> called = RetpolineAt(code, address + kCallSize + distance);
    return called && called->outer == address ? called : std::nullopt;
  }
  const uint64_t shortest = code.arch().word_size == 8 ? 4 : 3;
  const bool is_near = opcode == kReturn ? IsLanding(code, address - shortest) ||
                                               IsLanding(code, address - shortest - 1)
                                         : IsLanding(code, address);
  for (uint64_t back = kCallSize; is_near && back <= kCallSize + kLongestTrap + kLongestLanding;
       ++back) {
    const std::optional<Retpoline> found = RetpolineAt(code, address - back);
    if (found && (found->landing == address || found->last == address)) return found;
  }
  return std::nullopt;
}

void FuseRetpoline(const Code& code, uint64_t address, DecodedInstruction& instruction) {
  if (instruction.targets.empty()) return;
  const bool jumps = instruction.flow == Flow::kJump;
  const uint64_t target = instruction.targets[0].address;
  if (!jumps && (instruction.flow != Flow::kCall || target - address > kCallSize + kLongestTrap))
    return;
  const uint64_t next = address + instruction.size;
  if (jumps && target - next < 2 * kLongestTrap) {
    const std::optional<Retpoline> leapt = RetpolineAt(code, next);
    if (leapt && leapt->leap == address) {
      instruction = {.size = static_cast<uint8_t>(target + kCallSize - address),
                     .flow = Flow::kCall};
      return;
    }
  }
  const std::optional<Retpoline> found = RetpolineAt(code, jumps ? target : address);
  if (!found) return;
  const Architecture& arch = code.arch();
  instruction = {.size = jumps ? instruction.size : static_cast<uint8_t>(found->last + 1 - address),
                 .flow = found->target == kNoRegister ? Flow::kReturn : Flow::kIndirectJump};
  if (instruction.flow != Flow::kReturn) return;
  instruction.Add(Operation::kLoad, arch.pc, arch.sp, 0);
  instruction.Add(Operation::kAdd, arch.sp, arch.sp, arch.word_size);
}

// GCC's trap has both instructions. The second byte of lfence is rare, so the search is quick.
bool HasRetpolineWithin(const Code& code, uint64_t start, uint64_t end) {
  const std::string_view text = AsText(code.BytesAt(start)).substr(0, end - start);
  for (size_t at = 0; (at = text.find(kFence.substr(1), at)) != std::string_view::npos; ++at) {
    if (RetpolineAt(code, start + at - 1 - kPause.size() - kCallSize)) return true;
  }
  return false;
}

}  // namespace truestack::x86
