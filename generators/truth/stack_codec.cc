#include "generators/truth/stack_codec.h"

#include <algorithm>

namespace truestack {

void EncodeStack(const TrueStack& previous, const TrueStack& stack, ByteWriter& out) {
  const auto& frames = stack.frames;
  const size_t shared = std::mismatch(frames.rbegin(), frames.rend(), previous.frames.rbegin(),
                                      previous.frames.rend())
                            .first -
                        frames.rbegin();
  out.U8(stack.sure).Uleb(shared).Uleb(frames.size() - shared);
  for (size_t i = 0; i < frames.size() - shared; ++i) {
    out.U8(static_cast<uint8_t>(frames[i].kind)).Uleb(frames[i].address);
  }
}

void DecodeStack(ByteReader& in, TrueStack& stack) {
  auto& frames = stack.frames;
  stack.sure = in.U8() != 0;
  const uint64_t shared = in.Uleb();
  const uint64_t added = in.Uleb();
  if (shared > frames.size() || added > in.remaining() || shared + added == 0) return in.Fail();
  frames.erase(frames.begin(), frames.end() - static_cast<ptrdiff_t>(shared));
  frames.insert(frames.begin(), added, {});
  for (size_t i = 0; i < added; ++i) {
    frames[i].kind = static_cast<TrueFrameKind>(in.U8());
    frames[i].address = in.Uleb();
    if (frames[i].kind > TrueFrameKind::kStopped) return in.Fail();
  }
}

}  // namespace truestack
