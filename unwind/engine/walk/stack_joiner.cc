#include "unwind/engine/walk/stack_joiner.h"

#include <algorithm>

namespace truestack {

StackJoiner::LiveCall::LiveCall(const Architecture& arch, const Frame& frame,
                                const Registers& registers, const StackDump& dump)
    : frame_(frame), sp_(registers[arch.sp]) {
  uint64_t word = 0;
  for (int index = 0; index < kWords && dump.ReadWord(sp_ + index * arch.word_size, word); ++index)
    Note(index, word);
  uint64_t left = arch.callee_saved;
  for (int index = kWords; left != 0 && index < std::ssize(digests_); ++index, left &= left - 1) {
    if (const int reg = std::countr_zero(left); registers.Has(reg)) Note(index, registers[reg]);
  }
}

void StackJoiner::LiveCall::Note(int index, uint64_t value) {
  digests_[index] = value * 0x9e3779b97f4a7c15 >> 48;
  known_ |= Bit(index);
}

bool StackJoiner::LiveCall::IsSameAs(const LiveCall& other) const {
  if (sp_ != other.sp_ || frame_.address != other.frame_.address ||
      frame_.module != other.frame_.module)
    return false;
  for (uint64_t left = known_ & other.known_; left != 0; left &= left - 1) {
    if (digests_[std::countr_zero(left)] != other.digests_[std::countr_zero(left)]) return false;
  }
  return true;
}

void StackJoiner::Join(int32_t tid, const Architecture* arch, Bytes dump,
                       std::span<const WalkStep> steps, Stack& stack) {
  if ((stack.stop != Stop::kEndOfDump && stack.stop != Stop::kOutermost) || steps.empty() ||
      !steps.front().registers.Has(arch->sp) || !steps.back().registers.Has(arch->sp))
    return;
  if (kept_ > kMostCallsKept) {
    calls_.clear();
    kept_ = 0;
  }
  const StackDump words(*arch, steps.front().registers[arch->sp], dump);
  std::vector<LiveCall>& calls = calls_[tid];
  const size_t had = calls.capacity();
  auto outer_end = calls.begin();
  if (stack.stop == Stop::kEndOfDump) {
    const LiveCall last(*arch, stack.frames.back(), steps.back().registers, words);
    outer_end =
        std::ranges::find_if(calls, [&](const LiveCall& call) { return call.IsSameAs(last); });
    if (outer_end == calls.end()) return;
    for (auto call = outer_end; call != calls.begin();)
      stack.frames.emplace_back((--call)->frame()).method = Method::kJoined;
    stack.stop = Stop::kOutermost;
  }
  calls.erase(outer_end, calls.end());
  // A later stack cannot be joined across a gap, or to a frame whose SP is not known.
  for (size_t index = steps.size(); index-- > 0 && steps[index].registers.Has(arch->sp);) {
    const Frame& frame = stack.frames[steps[index].frame];
    calls.emplace_back(*arch, frame, steps[index].registers, words);
    if (frame.after_gap || (index > 0 && steps[index - 1].frame + 1 != steps[index].frame)) break;
  }
  kept_ += calls.capacity() - had;
}

}  // namespace truestack
