// The true call stack at one sample.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "generators/truth/guest_end.h"

namespace truestack {

// These values are stored in truth files.
enum class TrueFrameKind : uint8_t {
  kReturn = 0,      // The return address of a live call.
  kTrampoline = 1,  // Where a signal handler returns to.
  kStopped = 2,  // The next instruction to run: the sampled PC, or one that a signal interrupted.
};

struct TrueFrame {
  uint64_t address;
  TrueFrameKind kind;
  // SP when control is at `address`, and so the CFA of the frame before. 0 in version 1 files.
  uint64_t sp = 0;
  // The frame before this one is the first on its stack.
  bool follows_switch = false;

  bool operator==(const TrueFrame&) const = default;
};

// Innermost first, with room in front, so that a change costs nothing for the frames that stay.
//
// As a range it ends where the sampled stack does. An unwinder need not go past a switch of stacks,
// but is right if it does, so all() has those frames too.
class TrueFrames {
 public:
  TrueFrames() = default;
  TrueFrames(std::initializer_list<TrueFrame> frames) : TrueFrames(std::span(frames)) {}
  explicit TrueFrames(std::span<const TrueFrame> frames) { ReplaceInner(0, frames); }

  const TrueFrame* begin() const { return buffer_.data() + room_; }
  const TrueFrame* end() const {
    return buffer_.data() + buffer_.size() - (switches_.empty() ? 0 : switches_.back());
  }
  size_t size() const { return end() - begin(); }
  bool empty() const { return size() == 0; }
  const TrueFrame& operator[](size_t index) const { return buffer_[room_ + index]; }
  const TrueFrame& front() const { return buffer_[room_]; }
  const TrueFrame& back() const { return end()[-1]; }
  std::span<const TrueFrame> all() const { return std::span(buffer_).subspan(room_); }

  // Keeps the outermost `kept` of all(), and puts `added` in front of them.
  void ReplaceInner(size_t kept, std::span<const TrueFrame> added) {
    const size_t size = kept + added.size();
    if (size > buffer_.size()) buffer_.insert(buffer_.begin(), size, {});
    room_ = buffer_.size() - size;
    std::ranges::copy(added, buffer_.data() + room_);
    while (!switches_.empty() && switches_.back() > kept) switches_.pop_back();
    for (size_t index = added.size(); index-- > 0;) {
      if (added[index].follows_switch) switches_.push_back(size - index);
    }
  }

  bool operator==(const TrueFrames& other) const { return std::ranges::equal(all(), other.all()); }

 private:
  std::vector<TrueFrame> buffer_;
  size_t room_ = 0;
  std::vector<size_t> switches_;  // How many frames lie past each. The innermost is last.
};

struct TrueStack {
  TrueFrames frames;  // Starting with the sampled PC.
  // False while the thread moves between stacks, or runs on one whose calls the recorder did not
  // see. Such a sample is not graded.
  bool sure = true;
  // In a series, at least this many of all the frames are those of the last stack of its `thread`.
  // Whoever passes the whole series on need not look at them.
  size_t unchanged = 0;
  uint32_t thread = 0;

  bool operator==(const TrueStack& other) const {
    return frames == other.frames && sure == other.sure;
  }
};

// Samples, by their numbers in a recording.
struct SampleRange {
  uint64_t first = 0;
  uint64_t end = 0;

  auto operator<=>(const SampleRange&) const = default;
};

// The samples whose stacks a later return showed to be false, in order and apart.
using RefutedSamples = std::vector<SampleRange>;

inline bool IsRefuted(const RefutedSamples& refuted, uint64_t sample) {
  const auto range = std::ranges::upper_bound(refuted, sample, {}, &SampleRange::end);
  return range != refuted.end() && range->first <= sample;
}

// What a truth says of its run as a whole.
struct RunSummary {
  uint64_t instructions = 0;
  // One for each sample when every site is sampled once. Empty with a period, where samples weigh
  // the same.
  std::vector<uint64_t> runs_per_sample;
  GuestEnd end;
  uint64_t lost_samples = 0;  // The recording was cut short before it was converted.
  RefutedSamples refuted;

  bool operator==(const RunSummary&) const = default;
};

}  // namespace truestack
