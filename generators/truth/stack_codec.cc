#include "generators/truth/stack_codec.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr uint8_t kHasSp = 0x80;  // In a frame's kind.
// The recorder keeps 250,000 calls.
constexpr uint64_t kMaxFrames = 1 << 20;

}  // namespace

void StackCodec::Encode(const TrueStack& stack, ByteWriter& out) {
  const size_t slot = stack.thread % last_.size();
  TrueStack& last = last_[slot];
  const size_t most = std::min(stack.frames.size(), last.frames.size());
  size_t shared = last.thread == stack.thread ? std::min(stack.unchanged, most) : 0;
  while (shared < most && *(stack.frames.end() - shared - 1) == *(last.frames.end() - shared - 1))
    ++shared;
  const std::span added(stack.frames.begin(), stack.frames.size() - shared);
  out.U8(slot << 1 | (stack.sure ? 1 : 0)).Uleb(shared).Uleb(added.size());
  for (const TrueFrame& frame : added) {
    out.U8(static_cast<uint8_t>(frame.kind) | (frame.sp != 0 ? kHasSp : 0)).Uleb(frame.address);
    if (frame.sp != 0) out.Uleb(frame.sp);
  }
  std::ranges::copy(added, last.frames.ReplaceInner(shared, added.size()).begin());
  last.thread = stack.thread;
}

const TrueStack& StackCodec::Decode(ByteReader& in) {
  const uint8_t lead = in.U8();
  TrueStack& stack = last_[lead >> 1];
  const uint64_t shared = in.Uleb();
  const uint64_t added = in.Uleb();
  if (shared > stack.frames.size() || added > in.remaining() || shared + added == 0 ||
      shared + added > kMaxFrames) {
    in.Fail();
    return stack;
  }
  stack.sure = (lead & 1) != 0;
  stack.thread = lead >> 1;
  stack.unchanged = shared;
  for (TrueFrame& frame : stack.frames.ReplaceInner(shared, added)) {
    const uint8_t kind = in.U8();
    frame.kind = static_cast<TrueFrameKind>(kind & ~kHasSp);
    frame.address = in.Uleb();
    frame.sp = (kind & kHasSp) != 0 ? in.Uleb() : 0;
    if (frame.kind > TrueFrameKind::kStopped) in.Fail();
  }
  return stack;
}

}  // namespace truestack
