// aarch64's calls that follow no convention: those of LLVM's machine outliner, which -Oz turns on
// and which tells the tables nothing, and those that a JIT makes by hand.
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

  // A jump is a call if LR has just been pointed at the instruction after it.
  void ExplainIndirectJump(uint64_t address, DecodedInstruction& jump) const override {
    constexpr uint32_t kAdrLr = 0x1000001e;
    constexpr uint32_t kReach = 8;
    for (uint32_t back = 1; back <= kReach; ++back) {
      if (ByteReader(code_.BytesAt(address - uint64_t{4} * back)).U32() ==
          (kAdrLr | (back + 1) << 5))
        jump = {.size = jump.size, .flow = Flow::kCall};
    }
  }

  bool IsSharedEpilogue(uint64_t address) const override { return ReleasesCallersFrame(address); }
};

}  // namespace

std::unique_ptr<Idioms> MakeAarch64Idioms(const Code& code) {
  return std::make_unique<Aarch64Idioms>(code);
}

}  // namespace truestack
