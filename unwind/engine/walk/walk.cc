#include "unwind/engine/walk/walk.h"

#include "unwind/engine/walk/whole_step.h"

namespace truestack {
namespace {

// The one walk loop. Begin() appends the sampled frame, and each Take() appends a caller.
template <typename Step>
Stop Follow(Step& step, const std::vector<Frame>& frames) {
  if (const std::optional<Stop> stop = step.Begin()) return *stop;
  for (size_t depth = frames.size(); depth < kMaxFrames; ++depth) {
    if (const std::optional<Stop> stop = step.Take()) return *stop;
  }
  return Stop::kDepthLimit;
}

// Inlined whole, so that the step's state stays in registers.
template <typename Word, std::endian kOrder>
[[gnu::flatten, gnu::noinline]] Stop FollowUsualSteps(RecentCallers& recent, const Task& task,
                                                      const perf::Sample& sample,
                                                      const RegisterReader& reader,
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
Doubt DoubtAfter(Stop stop, size_t frames) {
  if (stop == Stop::kEndOfDump) return frames <= 2 ? Doubt::kEarlyEndOfDump : Doubt::kNone;
  const bool went_astray = stop == Stop::kBadReturnAddress || stop == Stop::kUnmapped ||
                           stop == Stop::kNoProgress || stop == Stop::kBadTable;
  return went_astray ? Doubt::kWentAstray : Doubt::kNone;
}

[[gnu::noinline]] Stop FollowWholeSteps(RecentCallers& recent, const Task& task,
                                        const perf::Sample& sample, uint64_t pc, ChainPart chain,
                                        const RegisterReader& reader, std::vector<Frame>& frames,
                                        std::vector<WalkStep>* steps) {
  const size_t first = frames.size();
  Registers registers;
  reader.ReadAll(sample, registers);
  registers.Set(task.arch->pc, pc);
  for (Doubt doubt = Doubt::kNone;;) {
    WholeStep step(recent, task, sample, chain, registers, doubt, frames, steps);
    const Stop stop = Follow(step, frames);
    if (doubt != Doubt::kNone || sample.stack.empty()) return stop;
    doubt = DoubtAfter(stop, frames.size() - first);
    if (doubt == Doubt::kNone) return stop;
    frames.resize(first);
    if (steps != nullptr) steps->clear();
  }
}

}  // namespace

// A dump gets up to three attempts, each slower than the last: with usual steps, with whole steps,
// and with each table checked against its function.
Stop WalkUserStack(RecentCallers& recent, const Task& task, const perf::Sample& sample, uint64_t pc,
                   ChainPart chain, const RegisterReader& reader, std::vector<Frame>& frames,
                   std::vector<WalkStep>* steps) {
  if (!sample.stack.empty() && steps == nullptr) {
    const size_t first = frames.size();
    const Stop stop = UsualWalkOf(*task.arch)(recent, task, sample, reader, frames);
    if (stop != kNeedsWholeStep && DoubtAfter(stop, frames.size() - first) == Doubt::kNone)
      return stop;
    frames.resize(first);
  }
  return FollowWholeSteps(recent, task, sample, pc, chain, reader, frames, steps);
}

}  // namespace truestack
