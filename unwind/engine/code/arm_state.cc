#include "unwind/engine/code/arm_state.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr int kWindow = 6;

// Most ARM instructions are unconditional, and so have 0xe on top. Few pairs of Thumb halfwords do.
int CountUnconditional(const CodeReader& code, uint64_t start) {
  ByteReader words(code.file().BytesAt(start));
  int count = 0;
  for (int i = 0; i < kWindow; ++i) count += words.U32() >> 28 == 0xe ? 1 : 0;
  return count;
}

}  // namespace

PossibleStates PossibleStatesAt(const CodeReader& code, uint64_t address) {
  if (address % 4 != 0) return {.arm = false, .thumb = true};
  const int ahead = CountUnconditional(code, address);
  const int behind = CountUnconditional(code, address - uint64_t{4} * kWindow);
  return {.arm = std::max(ahead, behind) >= 2 || code.IsInPlt(address),
          .thumb = ahead + behind < 2 * kWindow - 2};
}

}  // namespace truestack
