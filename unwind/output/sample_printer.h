// What an output format of `script` is given, and must do. Each format is a *_printer file, which
// script.cc chooses by name.
#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "unwind/engine/stack.h"
#include "unwind/symbols/symbolizer.h"

namespace truestack {

// A sum stays at the largest number once it gets there.
inline void AddWeight(uint64_t& sum, uint64_t weight) { sum += std::min(weight, UINT64_MAX - sum); }

// In frequency mode, a sample that has no period of its own is given the frequency, which counts
// nothing.
bool HasPeriods(const perf::Event& event);

// Where a stack is not all of its own capture.
enum class Seam : uint8_t {
  kCut,   // Outer frames are missing.
  kGap,   // Frames may be missing.
  kJoin,  // The outer frames are an earlier sample's.
};

// The name that it has among the frames.
inline std::string_view LabelOf(Seam seam) {
  return std::array{"[truncated]", "[gap]", "[joined]"}[static_cast<size_t>(seam)];
}

struct UnwoundSample {
  const perf::Record& record;
  const perf::Sample& sample;
  const Task& task;
  const Stack& stack;

  CodeLocation LocationOf(const Frame& frame) const;
  // Whether outer frames are missing. A kernel thread has none besides the kernel's.
  bool is_cut() const { return stack.stop != Stop::kOutermost && !IsAllInKernel(); }
  // Gives the frames and the seams, from the outermost inward. A seam comes with the index of the
  // frame outside it.
  template <typename VisitFrame, typename VisitSeam>
  void ForEachInward(VisitFrame visit_frame, VisitSeam visit_seam) const {
    const std::span<const Frame> frames = stack.frames;
    size_t index = frames.size();
    if (is_cut()) visit_seam(Seam::kCut, index);
    while (index > 0 && frames[index - 1].method == Method::kJoined) visit_frame(frames[--index]);
    if (index != frames.size()) visit_seam(Seam::kJoin, index);
    while (index-- > 0) {
      visit_frame(frames[index]);
      if (frames[index].after_gap) visit_seam(Seam::kGap, index);
    }
  }
  // Its event and period. In a group whose leader `--event` has left out, a member's.
  perf::EventCount ShownCount() const {
    for (const perf::EventCount& each : sample.counts) {
      if (each.event == sample.event) return each;
    }
    return sample.counts.empty() ? perf::EventCount{sample.event, sample.period} : sample.counts[0];
  }
  // Gives each event that the sample stands for, with how much of it.
  template <typename Visit>
  void ForEachWeight(Visit visit) const {
    if (sample.counts.empty()) visit(*sample.event, OwnWeight());
    for (const auto& [event, count] : sample.counts) {
      if (count != 0) visit(*event, count);
    }
  }

 private:
  bool IsAllInKernel() const;
  uint64_t OwnWeight() const;
};

// For one thread, and the stacks of one unwinder.
class SamplePrinter {
 public:
  virtual ~SamplePrinter() = default;

  virtual void Print(const UnwoundSample& sample, std::string& out) = 0;
};

}  // namespace truestack
