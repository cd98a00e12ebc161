#include "generators/recorder/sample_trailer.h"

#include <algorithm>

namespace truestack {
namespace {

// The changed frames follow this, and then the stack bytes that are not shared.
struct Head {
  uint32_t counter;
  uint32_t is_sure;
  uint32_t thread;
  uint32_t unchanged;
  uint32_t frames;
  // Places in the mirror. The bytes from `kept_start` to `kept_end` stay as they are.
  uint32_t start;
  uint32_t kept_start;
  uint32_t kept_end;
  uint32_t end;
};

template <typename T>
Bytes BytesOf(std::span<const T> values) {
  return {reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()};
}

}  // namespace

void TrailerWriter::Append(const SampleTrailer& trailer, uint64_t number, ByteWriter& message) {
  const TrueStack& truth = *trailer.truth;
  const std::span frames(truth.frames.begin(), truth.frames.size() - truth.unchanged);
  const uint32_t start = frames.front().sp % SampleTrailer::kMaxStack;
  const uint32_t end = start + trailer.stack.size();
  Head head = {trailer.counter,
               truth.sure,
               truth.thread,
               static_cast<uint32_t>(truth.unchanged),
               static_cast<uint32_t>(frames.size()),
               start,
               end,
               end,
               end};
  // Most stores go to the innermost frame, so what can be kept is sought ever further from it.
  const size_t to = number == next_number_ ? std::min<size_t>(end, last_end_) : 0;
  for (size_t from = std::max<size_t>(start, last_start_), step = 64; from < to;
       from += step, step *= 4) {
    if (std::memcmp(&trailer.stack[from - start], &mirror_[from], to - from) != 0) continue;
    head.kept_start = from;
    head.kept_end = to;
    break;
  }
  last_start_ = start;
  last_end_ = end;
  next_number_ = number + 1;

  message.Append(BytesOf<Head>({&head, 1})).Append(BytesOf<TrueFrame>(frames));
  for (const auto& [first, last] : {std::pair(start, head.kept_start), {head.kept_end, end}}) {
    // From the mirror, since another thread may be writing to this stack.
    std::copy_n(trailer.stack.begin() + (first - start), last - first, mirror_.begin() + first);
    message.Append(Bytes(mirror_).subspan(first, last - first));
  }
}

std::optional<SampleTrailer> TrailerReader::Read(Bytes bytes) {
  ByteReader in(bytes, std::endian::native);
  const Head head = {in.U32(), in.U32(), in.U32(), in.U32(), in.U32(),
                     in.U32(), in.U32(), in.U32(), in.U32()};
  const Bytes frames = in.TakeArray(head.frames, sizeof(TrueFrame));
  const Bytes inner = in.Take(head.kept_start - head.start);
  const Bytes outer = in.Take(head.end - head.kept_end);
  const size_t places[] = {head.start, head.kept_start, head.kept_end, head.end, mirror_.size()};
  if (!in.ok() || frames.empty() || !std::ranges::is_sorted(places)) return std::nullopt;
  std::copy(inner.begin(), inner.end(), mirror_.begin() + head.start);
  std::copy(outer.begin(), outer.end(), mirror_.begin() + head.kept_end);

  TrueStack& truth = truths_[head.thread];
  if (head.unchanged > truth.frames.size()) return std::nullopt;
  truth.sure = head.is_sure != 0;
  truth.thread = head.thread;
  truth.unchanged = head.unchanged;
  const std::span<TrueFrame> added = truth.frames.ReplaceInner(head.unchanged, head.frames);
  std::memcpy(added.data(), frames.data(), frames.size());
  const auto is_known = [](const TrueFrame& frame) {
    return frame.kind <= TrueFrameKind::kStopped;
  };
  if (!std::ranges::all_of(added, is_known)) return std::nullopt;
  return SampleTrailer{head.counter, &truth,
                       Bytes(mirror_).subspan(head.start, head.end - head.start)};
}

}  // namespace truestack
