// What RISC-V's compilers do to save room: shared epilogues, and Zcmp's pushes and pops.
#include "unwind/arch/idioms.h"

#include "unwind/arch/riscv64/encoding.h"

namespace truestack {
namespace {

using namespace riscv;  // NOLINT(google-build-using-namespace): most of its names follow.

// Zcmp and Zcmt take the encodings of c.fsdsp, so only a file's Tag_RISCV_arch tells which it has.
// Linkers refuse to mix the two, and every assembler that knows these extensions writes the tag.
bool ReusesCompressedStores(const Code& code) {
  const std::string_view attributes = AsText(code.SectionNamed(".riscv.attributes"));
  return attributes.find("_zcmp") != std::string_view::npos ||
         attributes.find("_zcmt") != std::string_view::npos;
}

int SavedRegister(int number) { return number < 2 ? 8 + number : 16 + number; }

// cm.mvsa01 and cm.mva01s.
DecodedInstruction MovePair(uint16_t half) {
  DecodedInstruction out = {.size = 2};
  for (const int i : {0, 1}) {
    const int saved = SavedRegister(half >> (i == 0 ? 7 : 2) & 7);
    const bool to_arguments = (half & 0x40) != 0;
    out.Add(Operation::kAdd, to_arguments ? kA0 + i : saved, to_arguments ? saved : kA0 + i, 0);
  }
  return out;
}

// cm.push, cm.pop, cm.popretz and cm.popret. The list is ra, s0, s1 and so on, and its last
// register is at the top of the frame.
DecodedInstruction PushOrPop(uint16_t half) {
  enum Form : uint8_t { kPush, kPop, kPopReturnZero, kPopReturn };
  const int form = half >> 9 & 3;
  const int list = half >> 4 & 15;
  const int64_t count = list == 15 ? 13 : list - 3;
  const int64_t frame = ((count + 1) / 2 + (half >> 2 & 3)) * 16;
  DecodedInstruction out = {.size = 2};
  for (int i = 0; i < count; ++i) {
    out.Add(form == kPush ? Operation::kStore : Operation::kLoad,
            i == 0 ? kRa : SavedRegister(i - 1), kSp,
            (form == kPush ? 0 : frame) - 8 * (count - i));
  }
  out.Add(Operation::kAdd, kSp, kSp, form == kPush ? -frame : frame);
  if (form == kPopReturnZero) out.Add(Operation::kConstant, kA0, kNoRegister, 0);
  if (form >= kPopReturnZero) {
    out.flow = Flow::kReturn;
    out.Add(Operation::kAdd, kPc, kRa, 0);
  }
  return out;
}

class Riscv64Idioms final : public Idioms {
 public:
  explicit Riscv64Idioms(const Code& code)
      : Idioms(code, {.reinterprets = ReusesCompressedStores(code)}) {}

  bool IsReinterpreted(Bytes code) const override {
    return (ByteReader(code).U16() & 0xe003) == 0xa002;
  }

  // Zcmt's jumps and calls go through a table that a CSR locates, and stay unknown.
  std::optional<DecodedInstruction> Reinterpret(Bytes code) const override {
    const uint16_t half = ByteReader(code).U16();
    if ((half & 0xfc20) == 0xac20) return MovePair(half);
    if ((half & 0xf900) == 0xb800 && (half & 0xc0) != 0) return PushOrPop(half);
    return std::nullopt;
  }

  // __riscv_restore_N, and the epilogues that an outliner has taken out of their functions.
  bool IsSharedEpilogue(uint64_t address) const override { return ReleasesCallersFrame(address); }
};

}  // namespace

std::unique_ptr<Idioms> MakeRiscv64Idioms(const Code& code) {
  return std::make_unique<Riscv64Idioms>(code);
}

}  // namespace truestack
