#include "unwind/engine/code/arm_state.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr int kWindow = 8;

// Most ARM instructions are unconditional, and so have 0xe on top, or are NEON's. Few pairs of
// Thumb halfwords look like either, apart from its own vector arithmetic.
bool LooksLikeArm(uint32_t word) {
  return word >> 28 == 0xe ||
         (word >> 24 >= 0xf2 && word >> 24 <= 0xf5 && (word & 0xfe00) != 0xfa00);
}

int CountArmLike(const CodeReader& code, uint64_t start, int words) {
  ByteReader in(code.file().BytesAt(start));
  int count = 0;
  for (int i = 0; i < words; ++i) count += LooksLikeArm(in.U32()) ? 1 : 0;
  return count;
}

}  // namespace

PossibleStates PossibleStatesAt(const CodeReader& code, uint64_t address) {
  if (address % 4 != 0) return {.arm = false, .thumb = true};
  if (code.IsInPlt(address)) {
    constexpr uint16_t kBxPc = 0x4778;
    const bool is_thumb_stub = ByteReader(code.file().BytesAt(address)).U16() == kBxPc;
    return {.arm = !is_thumb_stub, .thumb = is_thumb_stub};
  }
  // The window may straddle functions of both kinds, so it takes a clear majority to rule one out.
  const int ahead = CountArmLike(code, address, kWindow);
  const int behind = CountArmLike(code, address - uint64_t{4} * kWindow, kWindow);
  const bool surely_arm = ahead >= 6 || ahead + behind + 2 * CountArmLike(code, address, 1) >= 13 ||
                          (ahead >= 5 && CountArmLike(code, address, 2) == 2);
  return {.arm = std::max(ahead, behind) >= 2, .thumb = !surely_arm};
}

}  // namespace truestack
