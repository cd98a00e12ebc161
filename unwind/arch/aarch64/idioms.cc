// What LLVM's machine outliner does on aarch64, where -Oz turns it on. It tells the tables nothing.
#include "unwind/arch/idioms.h"

namespace truestack {
namespace {

class Aarch64Idioms final : public Idioms {
 public:
  explicit Aarch64Idioms(const Code& code) : Idioms(code, {.parks_lr = true}) {}

  // Where LR is live, it is put away for just the call: in a spare register, or else on the stack.
  bool IsPrivateCall(uint64_t address, const DecodedInstruction& /*call*/) const override {
    constexpr uint32_t kPushLr = 0xf81f0ffe;      // str x30, [sp, #-16]!
    constexpr uint32_t kPopLr = 0xf84107fe;       // ldr x30, [sp], #16
    constexpr uint32_t kMoveFromLr = 0xaa1e03e0;  // mov xN, x30
    constexpr uint32_t kMoveToLr = 0xaa0003fe;    // mov x30, xN
    const uint32_t after = ByteReader(code_.BytesAt(address)).At(4).U32();
    if (after != kPopLr && ((after & 0xffe0ffff) != kMoveToLr || (after >> 16 & 31) >= 30))
      return false;
    return ByteReader(code_.BytesAt(address - 4)).U32() ==
           (after == kPopLr ? kPushLr : kMoveFromLr | (after >> 16 & 31));
  }

  bool IsSharedEpilogue(uint64_t address) const override { return ReleasesCallersFrame(address); }
};

}  // namespace

std::unique_ptr<Idioms> MakeAarch64Idioms(const Code& code) {
  return std::make_unique<Aarch64Idioms>(code);
}

}  // namespace truestack
