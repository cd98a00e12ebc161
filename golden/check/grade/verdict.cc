#include "golden/check/grade/verdict.h"

#include <algorithm>
#include <array>
#include <span>

#include "absl/container/inlined_vector.h"
#include "unwind/symbols/frame_name.h"

namespace truestack {
namespace {

// Only its first frame may lack an address.
using Run = std::span<const Frame>;
using Truth = std::span<const TrueFrame>;

// The first `size` frames of a run match the truth from `start` on.
struct Fit {
  size_t start = 0;
  size_t size = 0;
};

Fit FitAt(Run run, Truth truth, size_t start) {
  const Truth rest = truth.subspan(start);
  const auto differs = std::ranges::mismatch(run, rest, Matches).in1;
  return {start, static_cast<size_t>(differs - run.begin())};
}

// For each start of `run`, the longest shorter start that it also ends with.
absl::InlinedVector<size_t, 64> Borders(Run run) {
  absl::InlinedVector<size_t, 64> borders(run.size() + 1, 0);
  for (size_t index = 1, size = 0; index < run.size(); ++index) {
    while (size > 0 && run[index].address != run[size].address) size = borders[size];
    if (run[index].address == run[size].address) ++size;
    borders[index + 1] = size;
  }
  return borders;
}

// The first whole fit at or after `from`. This is Knuth, Morris and Pratt's search, since trying
// each start would be quadratic in a recursion.
std::optional<Fit> FindWhole(Run run, Truth truth, size_t from) {
  const Run tail = run.subspan(1);
  const auto borders = Borders(tail);
  size_t matched = 0;
  for (size_t end = from + 1; end <= truth.size(); ++end) {
    // The `matched` true frames before `end` are the start of the tail.
    if (matched == tail.size() && Matches(run.front(), truth[end - run.size()]))
      return Fit{end - run.size(), run.size()};
    if (end == truth.size() || tail.empty()) continue;
    const uint64_t address = truth[end].address;
    while (matched == tail.size() || (matched > 0 && tail[matched].address != address))
      matched = borders[matched];
    if (tail[matched].address == address) ++matched;
  }
  return std::nullopt;
}

Fit FindLongest(Run run, Truth truth, size_t from) {
  if (const std::optional<Fit> whole = FindWhole(run, truth, from)) return *whole;
  Fit best;
  for (size_t too_long = run.size(); best.size + 1 < too_long;) {
    const size_t size = (best.size + too_long) / 2;
    if (const std::optional<Fit> fit = FindWhole(run.first(size), truth, from)) {
      best = *fit;
    } else {
      too_long = size;
    }
  }
  return best;
}

// A stack is runs of frames with admitted gaps between them, as a glob is words with stars between.
// So each run takes the first place that it fits, which leaves the most room for the next.
Fit PlaceRun(Run run, Truth truth, size_t from, bool ends_at_entry) {
  if (!AdmitsGap(run.front())) return FitAt(run, truth, from);
  if (ends_at_entry && run.size() <= truth.size() - from) {
    const Fit last = FitAt(run, truth, truth.size() - run.size());
    if (last.size == run.size()) return last;
  }
  return FindLongest(run, truth, from);
}

bool IsSameFrame(const Frame& frame, const TrueFrame& true_frame) {
  return frame.has_address() && frame.address == true_frame.address;
}

size_t NextOf(const Alignment& alignment) { return alignment.empty() ? 0 : alignment.back() + 1; }

// As if it were all one stack. One that claims to be complete may end at any later switch.
Verdict GradeAcrossSwitches(const TrueStack& truth, const Stack& stack) {
  const Truth all = truth.frames.all();
  std::vector<TrueFrame> frames(all.begin(), all.end());
  for (TrueFrame& frame : frames) frame.follows_switch = false;
  const Verdict verdict = Grade({TrueFrames(frames)}, stack);
  if (verdict != Verdict::kSilent || stack.frames.empty()) return verdict;
  // The last such place leaves the most room for the frames before it.
  for (size_t end = all.size() - 1; end > truth.frames.size(); --end) {
    if (!all[end].follows_switch || !Matches(stack.frames.back(), all[end - 1])) continue;
    frames.resize(end);
    return Grade({TrueFrames(frames)}, stack) == Verdict::kGap ? Verdict::kGap : verdict;
  }
  return verdict;
}

// For a stack that has every frame up to the first switch. It may end at any switch, and anywhere
// else if it says that it is cut.
Verdict GradePastSwitch(const TrueStack& truth, const Stack& stack) {
  const Truth all = truth.frames.all();
  const auto [frame, true_frame] = std::ranges::mismatch(stack.frames, all, IsSameFrame);
  if (frame != stack.frames.end()) return GradeAcrossSwitches(truth, stack);
  const bool may_end =
      true_frame == all.end() || true_frame->follows_switch || stack.stop != Stop::kOutermost;
  return may_end ? Verdict::kExact : Verdict::kSilent;
}

}  // namespace

bool Matches(const Frame& frame, const TrueFrame& true_frame) {
  if (frame.has_address()) return frame.address == true_frame.address;
  const uint64_t into =
      true_frame.address - (true_frame.kind == TrueFrameKind::kReturn ? 1 : 0) - frame.address;
  const std::optional<FrameName> name = NameAt(frame.module, frame.file_offset + into);
  return name && name->offset == into;
}

Alignment AlignAsAdmitted(const TrueStack& truth, const Stack& stack) {
  Alignment alignment;
  alignment.reserve(stack.frames.size());
  for (auto first = stack.frames.begin(); first != stack.frames.end();) {
    const auto end = std::find_if(first + 1, stack.frames.end(), AdmitsGap);
    const Run run(first, end);
    const Fit fit = PlaceRun(run, truth.frames, NextOf(alignment),
                             end == stack.frames.end() && stack.stop == Stop::kOutermost);
    for (size_t index = 0; index < fit.size; ++index) alignment.push_back(fit.start + index);
    if (fit.size < run.size()) break;
    first = end;
  }
  return alignment;
}

Alignment AlignInOrder(const TrueStack& truth, const Stack& stack, Alignment start) {
  for (size_t index = NextOf(start);
       index < truth.frames.size() && start.size() < stack.frames.size(); ++index) {
    if (Matches(stack.frames[start.size()], truth.frames[index])) start.push_back(index);
  }
  return start;
}

std::string_view NameOf(Verdict verdict) {
  constexpr std::array kNames = {"exact", "incomplete (cut)", "incomplete (gap)", "silent",
                                 "wrong", "ungraded"};
  return kNames[static_cast<size_t>(verdict)];
}

Verdict Grade(const TrueStack& truth, const Stack& stack) {
  if (!truth.sure) return Verdict::kUngraded;
  const auto [frame, true_frame] = std::ranges::mismatch(stack.frames, truth.frames, IsSameFrame);
  const bool admits_cut = stack.stop != Stop::kOutermost;
  if (true_frame == truth.frames.end() && truth.frames.all().size() > truth.frames.size())
    return GradePastSwitch(truth, stack);
  if (frame == stack.frames.end()) {
    if (true_frame == truth.frames.end()) return Verdict::kExact;
    if (admits_cut) return Verdict::kCut;
  }
  bool is_true = false;
  if (truth.frames.all().size() > truth.frames.size()) {
    const Verdict whole = GradeAcrossSwitches(truth, stack);
    if (whole == Verdict::kGap) return whole;
    is_true = whole == Verdict::kSilent;
  }
  const Alignment admitted = AlignAsAdmitted(truth, stack);
  const bool reaches_entry = !admitted.empty() && admitted.back() + 1 == truth.frames.size();
  if (admitted.size() == stack.frames.size())
    return admits_cut || reaches_entry ? Verdict::kGap : Verdict::kSilent;
  is_true |= AlignInOrder(truth, stack).size() == stack.frames.size();
  return is_true ? Verdict::kSilent : Verdict::kWrong;
}

}  // namespace truestack
