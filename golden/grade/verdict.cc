#include "golden/grade/verdict.h"

#include <algorithm>
#include <array>

#include "unwind/symbols/frame_name.h"

namespace truestack {

std::string_view NameOf(Verdict verdict) {
  constexpr std::array kNames = {"exact", "incomplete (cut)", "incomplete (gap)", "silent",
                                 "wrong", "ungraded"};
  return kNames[static_cast<size_t>(verdict)];
}

bool Matches(const Frame& frame, const TrueFrame& true_frame) {
  if (frame.has_address()) return frame.address == true_frame.address;
  const uint64_t into =
      true_frame.address - (true_frame.kind == TrueFrameKind::kReturn ? 1 : 0) - frame.address;
  const std::optional<FrameName> name = NameAt(frame.module, frame.file_offset + into);
  return name && name->offset == into;
}

Verdict Grade(const TrueStack& truth, const Stack& stack) {
  if (!truth.sure) return Verdict::kUngraded;
  const auto is_same = [](const Frame& frame, const TrueFrame& true_frame) {
    return frame.has_address() && frame.address == true_frame.address;
  };
  if (std::ranges::equal(stack.frames, truth.frames, is_same)) return Verdict::kExact;
  bool has_gap = false;
  auto next = truth.frames.begin();
  for (const Frame& frame : stack.frames) {
    const auto found = std::find_if(next, truth.frames.end(), [&](const TrueFrame& candidate) {
      return Matches(frame, candidate);
    });
    if (found == truth.frames.end()) return Verdict::kWrong;
    has_gap |= found != next || !frame.has_address();
    next = found + 1;
  }
  if (stack.complete()) return Verdict::kSilent;
  return has_gap ? Verdict::kGap : Verdict::kCut;
}

}  // namespace truestack
