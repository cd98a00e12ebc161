// Looks for what the truth says must be there among a sample's stack bytes.
#pragma once

#include "golden/check/blame/fault.h"
#include "golden/check/grade/grader.h"
#include "unwind/engine/frame_state.h"

namespace truestack {

class CapturedFrames {
 public:
  // The sample's architecture is known.
  explicit CapturedFrames(const GradedSample& sample);

  const Registers& registers() const { return registers_; }
  const StackDump& dump() const { return dump_; }

  // Above all that the frame has saved.
  uint64_t EndOf(const TrueStep& step) const { return step.cfa + arch_.register_save_area; }
  bool Holds(const TrueStep& step) const { return step.sp >= dump_.start() && EndOf(step) <= end_; }
  // The highest word of the frame that equals `value` under `mask`, as an offset from the CFA.
  std::optional<int32_t> FindSlot(const TrueStep& step, uint64_t value, uint64_t mask) const;
  std::optional<int32_t> FindReturnAddress(const TrueStep& step) const;
  // For a truth that has no stack pointers: just above the first copy of the return address.
  uint64_t EstimateCfa(const TrueStep& step) const;

  // The rule that execution shows where a table is wrong.
  Rule TrueRule(const Fault& fault) const;

 private:
  bool WordIs(uint64_t address, uint64_t value, uint64_t mask) const;

  const Architecture& arch_;
  const Registers registers_;
  const StackDump dump_;
  const uint64_t end_;
};

}  // namespace truestack
