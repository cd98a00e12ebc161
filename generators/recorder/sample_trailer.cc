#include "generators/recorder/sample_trailer.h"

#include <algorithm>

namespace truestack {
namespace {

// The frames follow this, and then the stack bytes that are not shared.
struct Head {
  uint32_t counter;
  uint32_t is_sure;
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
  const std::vector<TrueFrame>& frames = trailer.truth->frames;
  const uint32_t start = frames.front().sp % SampleTrailer::kMaxStack;
  const uint32_t end = start + trailer.stack.size();
  Head head = {trailer.counter,
               trailer.truth->sure,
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
  const Head head = {in.U32(), in.U32(), in.U32(), in.U32(), in.U32(), in.U32(), in.U32()};
  const Bytes frames = in.TakeArray(head.frames, sizeof(TrueFrame));
  const Bytes inner = in.Take(head.kept_start - head.start);
  const Bytes outer = in.Take(head.end - head.kept_end);
  const size_t places[] = {head.start, head.kept_start, head.kept_end, head.end, mirror_.size()};
  if (!in.ok() || frames.empty() || !std::ranges::is_sorted(places)) return std::nullopt;
  std::copy(inner.begin(), inner.end(), mirror_.begin() + head.start);
  std::copy(outer.begin(), outer.end(), mirror_.begin() + head.kept_end);

  truth_.sure = head.is_sure != 0;
  truth_.frames.resize(head.frames);
  std::memcpy(truth_.frames.data(), frames.data(), frames.size());
  const auto is_known = [](const TrueFrame& frame) {
    return frame.kind <= TrueFrameKind::kStopped;
  };
  if (!std::ranges::all_of(truth_.frames, is_known)) return std::nullopt;
  return SampleTrailer{head.counter, &truth_,
                       Bytes(mirror_).subspan(head.start, head.end - head.start)};
}

}  // namespace truestack
