#include "unwind/engine/walk/walk.h"

#include "unwind/engine/walk/whole_step.h"

namespace truestack {
namespace {

// The one walk loop. Begin() appends the sampled frame, and each Take() appends a caller.
template <typename Step>
Stop Follow(Step& step, const std::vector<Frame>& frames) {
  if (const std::optional<Stop> stop = step.Begin()) return *stop;
  while (frames.size() < kMaxFrames) {
    if (const std::optional<Stop> stop = step.Take()) return *stop;
  }
  return Stop::kDepthLimit;
}

// Inlined whole, so that the step's state stays in registers.
template <typename Word, std::endian kOrder>
[[gnu::flatten]] Stop FollowUsualSteps(RecentCallers& recent, const Task& task,
                                       const perf::Sample& sample, const RegisterReader& reader,
                                       std::vector<Frame>& frames) {
  UsualStep<Word, kOrder> step(recent, task, sample, reader, frames);
  return Follow(step, frames);
}

auto* UsualWalkOf(const Architecture& arch) {
  using enum std::endian;
  if (arch.word_size == 8)
    return arch.byte_order == little ? FollowUsualSteps<uint64_t, little>
                                     : FollowUsualSteps<uint64_t, big>;
  return arch.byte_order == little ? FollowUsualSteps<uint32_t, little>
                                   : FollowUsualSteps<uint32_t, big>;
}

// Whether a wrong table is the likely reason. A dump often ends before the stack does, but seldom
// before the innermost frame.
bool WentAstray(Stop stop, size_t frames) {
  return stop == Stop::kBadReturnAddress || stop == Stop::kUnmapped || stop == Stop::kNoProgress ||
         stop == Stop::kBadTable || (stop == Stop::kEndOfDump && frames <= 2);
}

}  // namespace

// There are up to three attempts, each slower than the last: with usual steps, with whole steps,
// and with each table checked against its function.
Stop WalkUserStack(RecentCallers& recent, const Task& task, const perf::Sample& sample, uint64_t pc,
                   ChainPart chain, const RegisterReader& reader, std::vector<Frame>& frames,
                   std::vector<WalkStep>* steps) {
  const size_t first = frames.size();
  const bool has_dump = !sample.stack.empty();
  if (has_dump && steps == nullptr) {
    const Stop stop = UsualWalkOf(*task.arch)(recent, task, sample, reader, frames);
    if (stop != Stop::kMissingRegister && !WentAstray(stop, frames.size() - first)) return stop;
  }

  Registers registers;
  reader.ReadAll(sample, registers);
  registers.Set(task.arch->pc, pc);
  const auto follow_whole_steps = [&](bool checks_tables) {
    frames.resize(first);
    if (steps != nullptr) steps->clear();
    WholeStep step(recent, task, sample, chain, registers, checks_tables, frames, steps);
    return Follow(step, frames);
  };
  const Stop stop = follow_whole_steps(false);
  return has_dump && WentAstray(stop, frames.size() - first) ? follow_whole_steps(true) : stop;
}

}  // namespace truestack
