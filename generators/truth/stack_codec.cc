#include "generators/truth/stack_codec.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr uint8_t kHasSp = 0x80;  // In a frame's kind.
// The recorder keeps 250,000 calls.
constexpr uint64_t kMaxFrames = 1 << 20;

}  // namespace

void EncodeStack(const TrueStack& previous, const TrueStack& stack, ByteWriter& out) {
  const auto& frames = stack.frames;
  const size_t shared = std::mismatch(frames.rbegin(), frames.rend(), previous.frames.rbegin(),
                                      previous.frames.rend())
                            .first -
                        frames.rbegin();
  out.U8(stack.sure).Uleb(shared).Uleb(frames.size() - shared);
  for (size_t i = 0; i < frames.size() - shared; ++i) {
    const TrueFrame& frame = frames[i];
    out.U8(static_cast<uint8_t>(frame.kind) | (frame.sp != 0 ? kHasSp : 0)).Uleb(frame.address);
    if (frame.sp != 0) out.Uleb(frame.sp);
  }
}

void DecodeStack(ByteReader& in, TrueStack& stack) {
  auto& frames = stack.frames;
  stack.sure = in.U8() != 0;
  const uint64_t shared = in.Uleb();
  const uint64_t added = in.Uleb();
  if (shared > frames.size() || added > in.remaining() || shared + added == 0) return in.Fail();
  if (shared + added > kMaxFrames) return in.Fail();
  frames.erase(frames.begin(), frames.end() - static_cast<ptrdiff_t>(shared));
  frames.insert(frames.begin(), added, {});
  for (size_t i = 0; i < added; ++i) {
    const uint8_t kind = in.U8();
    frames[i].kind = static_cast<TrueFrameKind>(kind & ~kHasSp);
    frames[i].address = in.Uleb();
    if ((kind & kHasSp) != 0) frames[i].sp = in.Uleb();
    if (frames[i].kind > TrueFrameKind::kStopped) return in.Fail();
  }
}

}  // namespace truestack
