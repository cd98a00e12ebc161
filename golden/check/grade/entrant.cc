#include "golden/check/grade/entrant.h"

#include <algorithm>
#include <utility>

#include "golden/check/grade/verdict.h"
#include "unwind/engine/walk/unwinder.h"

namespace truestack {
namespace {

class FrameResolver {
 public:
  FrameResolver(const Task& task, const TrueStack& truth, bool minus_one,
                std::vector<Frame>& frames)
      : space_(task.user),
        mask_(task.arch == nullptr ? UINT64_MAX
                                   : task.arch->code_address_mask & task.arch->word_mask()),
        truth_(truth.frames),
        minus_one_(minus_one),
        frames_(frames) {}

  void Add(uint64_t given) {
    const Frame frame = NextFrame(given);
    if (given != 0 && frame.address != 0) frames_.push_back(frame);
  }

  void AddInlined(uint64_t offset, size_t lines) {
    for (const auto& [end, mapping] : space_.by_end()) {
      const uint64_t given = offset - mapping.file_offset + mapping.start;
      if (given < mapping.start || given >= end || !IsNextTrueFrame(NextFrame(given).address))
        continue;
      for (; lines > 0 && IsNextTrueFrame(NextFrame(given).address); --lines)
        frames_.push_back(NextFrame(given));
      return;
    }
    Add(offset);
  }

 private:
  bool IsNextTrueFrame(uint64_t address) const {
    return frames_.size() < truth_.size() && truth_[frames_.size()].address == address;
  }

  Frame NextFrame(uint64_t given) const {
    const bool is_of_signal =
        IsNextTrueFrame(given & mask_) && truth_[frames_.size()].kind != TrueFrameKind::kReturn;
    const bool is_return = !frames_.empty() && !is_of_signal;
    Frame frame = {.address = (given + (is_return && minus_one_ ? 1 : 0)) & mask_,
                   .method = frames_.empty() ? Method::kSample : Method::kCfi,
                   .is_return_address = is_return};
    if (const Mapping* mapping = space_.Find(frame.address - (is_return ? 1 : 0))) {
      frame.module = mapping->module;
      frame.file_offset = mapping->OffsetOf(frame.address);
    }
    return frame;
  }

  const AddressSpace& space_;
  uint64_t mask_;
  const TrueFrames& truth_;
  bool minus_one_;
  std::vector<Frame>& frames_;
};

class AbsentPeer final : public Peer {
 public:
  explicit AbsentPeer(const absl::Status& why) {
    report_ = {.status = UnwinderStatus::kNotInstalled,
               .message = std::string(why.message()),
               .has_no_build = absl::IsUnimplemented(why)};
  }
  absl::Status Unwind(const perf::Record& /*record*/, const Task& /*task*/,
                      PeerStack& /*stack*/) override {
    return absl::OkStatus();
  }
};

void AdmitEveryGap(const TrueStack& truth, Stack& stack) {
  size_t frame = 0;
  size_t next = 0;
  for (const size_t index : AlignInOrder(truth, stack)) {
    stack.frames[frame++].after_gap = index != next;
    next = index + 1;
  }
}

}  // namespace

void ResolvePeerStack(const PeerStack& answer, const Task& task, const TrueStack& truth,
                      Stack& stack) {
  stack.frames.clear();
  stack.stop = answer.ending == PeerEnding::kOutermost ? Stop::kOutermost : Stop::kNoRule;
  FrameResolver resolver(task, truth, answer.minus_one, stack.frames);
  bool after_gap = false;
  for (const PeerFrame& frame : answer.frames) {
    const size_t first = stack.frames.size();
    if (frame.inlined_lines == 0) {
      resolver.Add(frame.address);
    } else {
      resolver.AddInlined(frame.address, frame.inlined_lines);
    }
    // A frame that is left out passes its gap on.
    after_gap |= frame.after_gap;
    if (first < stack.frames.size())
      stack.frames[first].after_gap = std::exchange(after_gap, false);
  }
  if (answer.ending == PeerEnding::kUnsaid &&
      std::ranges::none_of(answer.frames, &PeerFrame::after_gap)) {
    AdmitEveryGap(truth, stack);
  }
}

std::unique_ptr<Peer> MakeAbsentPeer(const absl::Status& why) {
  return std::make_unique<AbsentPeer>(why);
}

void UseTablesAlone(EngineOptions& options) {
  options.methods = MethodSet::Tables();
  options.reads_code = false;
}

}  // namespace truestack
