#include "golden/check/grade/live_thread.h"

#include <algorithm>

#include "generators/recorder/loan.h"

namespace truestack {
namespace {

// A function saves registers just below its caller's SP, or in a linkage area above it. A leaf may
// use the red zone.
constexpr uint64_t kNearSp = 512;

perf::Event EventWithEverything(const Architecture& arch, const TrueStack& truth) {
  const uint64_t sp = truth.frames.front().sp;
  uint64_t size = 0;
  for (const TrueFrame& frame : truth.frames) {
    if (frame.sp - sp < Loan::kLongestRead) size = std::max(size, frame.sp - sp + kNearSp);
  }
  return {.sample_fields = perf::kSampleRegsUser | perf::kSampleStackUser,
          .flags = perf::kFlagExcludeUserCallchain,
          .user_registers = arch.FullPerfMask(),
          .user_stack_size = static_cast<uint32_t>(size)};
}

}  // namespace

LiveThread LiveThreadOf(const Machine& thread, const Task& task, const TrueStack& truth) {
  constexpr uint64_t kLargestSignalFrame = 8192;
  constexpr uint64_t kLongestTrampoline = 16;
  LiveThread live = {thread, {}, truth.frames.all().size()};
  const auto add = [&](AddressRange range) {
    if (live.in_use.empty() || !live.in_use.back().Contains(range.start))
      live.in_use.push_back(range);
    live.in_use.back() = live.in_use.back().Hull(range);
  };
  for (const TrueFrame& frame : truth.frames.all()) {
    const uint64_t above = frame.kind == TrueFrameKind::kTrampoline ? kLargestSignalFrame : kNearSp;
    if (frame.sp > kNearSp) add({frame.sp - kNearSp, frame.sp + above});
  }
  for (const TrueFrame& frame : truth.frames.all()) {
    const Mapping* mapping = task.user.Find(frame.address);
    if (mapping != nullptr && !mapping->module->names_file())
      add({frame.address, frame.address + kLongestTrampoline});
  }
  return live;
}

WholeCapture::WholeCapture(const Machine& thread, const perf::Sample& taken, const TrueStack& truth)
    : event_(EventWithEverything(thread.arch(), truth)),
      sampler_(TargetOf(thread.arch()), TargetOf(thread.arch()), event_),
      sample_(sampler_.Take(thread, taken.ip)) {}

}  // namespace truestack
