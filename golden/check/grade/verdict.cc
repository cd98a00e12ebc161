#include "golden/check/grade/verdict.h"

#include <algorithm>
#include <array>

namespace truestack {

std::string_view NameOf(Verdict verdict) {
  constexpr std::array kNames = {"exact", "incomplete (cut)", "incomplete (gap)", "silent",
                                 "wrong", "ungraded"};
  return kNames[static_cast<size_t>(verdict)];
}

Verdict Grade(const TrueStack& truth, const Stack& stack) {
  if (!truth.sure) return Verdict::kUngraded;
  const auto is_same = [](const Frame& frame, const TrueFrame& true_frame) {
    return frame.has_address() && frame.address == true_frame.address;
  };
  const auto [frame, true_frame] = std::ranges::mismatch(stack.frames, truth.frames, is_same);
  const bool admits_cut = stack.stop != Stop::kOutermost;
  if (frame == stack.frames.end()) {
    if (true_frame == truth.frames.end()) return Verdict::kExact;
    if (admits_cut) return Verdict::kCut;
  }
  const Alignment admitted = AlignAsAdmitted(truth, stack);
  const bool reaches_entry = !admitted.empty() && admitted.back() + 1 == truth.frames.size();
  if (admitted.size() == stack.frames.size())
    return admits_cut || reaches_entry ? Verdict::kGap : Verdict::kSilent;
  const bool is_true = AlignInOrder(truth, stack).size() == stack.frames.size();
  return is_true ? Verdict::kSilent : Verdict::kWrong;
}

}  // namespace truestack
