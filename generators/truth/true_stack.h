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

  bool operator==(const TrueFrame&) const = default;
};

// Innermost first, with room in front, so that a change costs nothing for the frames that stay.
class TrueFrames {
 public:
  TrueFrames() = default;
  TrueFrames(std::initializer_list<TrueFrame> frames) : buffer_(frames) {}
  explicit TrueFrames(std::vector<TrueFrame> frames) : buffer_(std::move(frames)) {}

  const TrueFrame* begin() const { return buffer_.data() + room_; }
  const TrueFrame* end() const { return buffer_.data() + buffer_.size(); }
  size_t size() const { return buffer_.size() - room_; }
  bool empty() const { return size() == 0; }
  const TrueFrame& operator[](size_t index) const { return buffer_[room_ + index]; }
  const TrueFrame& front() const { return buffer_[room_]; }
  const TrueFrame& back() const { return buffer_.back(); }

  void push_back(const TrueFrame& outer) { buffer_.push_back(outer); }
  // Keeps the outermost `kept` frames, and returns `added` new ones in front of them, to be set.
  std::span<TrueFrame> ReplaceInner(size_t kept, size_t added) {
    if (kept + added > buffer_.size()) buffer_.insert(buffer_.begin(), kept + added, {});
    room_ = buffer_.size() - kept - added;
    return std::span(buffer_).subspan(room_, added);
  }

  bool operator==(const TrueFrames& other) const { return std::ranges::equal(*this, other); }

 private:
  std::vector<TrueFrame> buffer_;
  size_t room_ = 0;
};

struct TrueStack {
  TrueFrames frames;  // Starting with the sampled PC.
  // False while the thread moves between stacks, or runs on one whose calls the recorder did not
  // see. Such a sample is not graded.
  bool sure = true;
  // In a series, at least this many outer frames are those of the last stack of the same `thread`.
  // Whoever passes the whole series on need not look at them.
  size_t unchanged = 0;
  uint32_t thread = 0;

  bool operator==(const TrueStack& other) const {
    return frames == other.frames && sure == other.sure;
  }
};

// What a truth says of its run as a whole.
struct RunSummary {
  uint64_t instructions = 0;
  // One for each sample when every site is sampled once. Empty with a period, where samples weigh
  // the same.
  std::vector<uint64_t> runs_per_sample;
  GuestEnd end;
  uint64_t lost_samples = 0;  // The recording was cut short before it was converted.

  bool operator==(const RunSummary&) const = default;
};

}  // namespace truestack
