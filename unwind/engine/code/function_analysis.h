// The rule and the frame links at each instruction of a function, from its code alone.
#pragma once

#include <vector>

#include "unwind/engine/code/function_flow.h"
#include "unwind/engine/rule.h"

namespace truestack {

class FunctionAnalysis {
 public:
  struct Row {
    uint64_t start;
    uint64_t end;
    Rule rule;
    FrameLinks links;
    bool has_left_stack = false;  // SP has a value that does not come from the entry's.
  };

  FunctionAnalysis(const Idioms& idioms, const FunctionFlow& flow);

  // Null where no path from the entry leads.
  const Row* Find(uint64_t address) const;

  // The rule for code that only a computed jump reaches. Null if the function has no such jump.
  const Rule* dispatch_rule() const { return dispatch_rule_ ? &*dispatch_rule_ : nullptr; }

  bool makes_frame_record() const { return makes_frame_record_; }
  // False if it returns elsewhere than to its caller, as when its entry was a bad guess.
  bool is_sound() const { return is_sound_; }
  bool returns() const { return returns_; }
  // Whether it calls, or dispatches, with a frame that only a prologue could have made.
  bool opens_frame() const { return opens_frame_; }
  bool has_tail_call() const { return has_tail_call_; }
  bool jumps_out_with_frame() const { return jumps_out_with_frame_; }
  // A jump table may lead to one too.
  bool may_have_cold_part() const { return has_cold_part_ || dispatch_rule_; }
  // Whether a call to it may lead to code that Find() does not know.
  bool may_run_elsewhere() const { return has_tail_call_ || may_have_cold_part(); }
  bool Calls(uint64_t function) const { return callees_.contains(function); }

 private:
  // `unseen` is the state at a computed jump whose targets are not known, or null.
  void AddRow(const Idioms& idioms, uint64_t start, uint64_t end, const AbstractState& state,
              const AbstractState* unseen);

  std::vector<Row> rows_;
  std::optional<Rule> dispatch_rule_;
  std::set<uint64_t> callees_;
  bool has_tail_call_;
  bool has_cold_part_;
  bool jumps_out_with_frame_;
  bool is_sound_;
  bool returns_;
  bool opens_frame_;

  bool makes_frame_record_ = false;
};

}  // namespace truestack
