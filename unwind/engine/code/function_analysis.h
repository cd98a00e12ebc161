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
  };

  FunctionAnalysis(const Architecture& arch, const FunctionFlow& flow);

  // Null where no path from the entry leads.
  const Row* Find(uint64_t address) const;

  bool makes_frame_record() const { return makes_frame_record_; }
  bool has_tail_call() const { return has_tail_call_; }
  bool returns() const { return returns_; }
  bool Calls(uint64_t function) const { return callees_.contains(function); }

 private:
  std::vector<Row> rows_;
  std::set<uint64_t> callees_;
  bool has_tail_call_;
  bool returns_;
  bool makes_frame_record_ = false;
};

}  // namespace truestack
