// Samples that wait to be unwound, each with its task as it was then.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "unwind/process/task_table.h"

namespace truestack {

class SampleBatch {
 public:
  SampleBatch();

  bool empty() const { return samples_.empty(); }
  bool is_full() const { return samples_.size() >= kMaxSamples || bytes_ >= kMaxBytes; }

  // The batch must not be full. Stack bytes are copied only if they do not last.
  void Add(const perf::Record& record, const Task& task, bool stack_lasts);
  void Clear();

  // The records have no `bytes`, and their samples no `later_fields`.
  void ForEach(absl::FunctionRef<void(const perf::Record&, const Task&)> visit) const;

 private:
  static constexpr size_t kMaxSamples = 512;
  static constexpr size_t kMaxBytes = 512 << 10;

  struct KeptTask {
    std::string name;
    const Architecture* arch;
    AddressSpace user;
    AddressSpace kernel;
  };

  struct KeptSample {
    perf::Record record;
    size_t task;
  };

  Bytes Keep(Bytes bytes);

  std::vector<KeptSample> samples_;
  std::vector<KeptTask> tasks_;
  std::vector<uint8_t> copies_;  // Never grows, since samples point into it.
  std::deque<std::string> overflow_;
  std::deque<std::vector<perf::EventCount>> counts_;
  size_t bytes_ = 0;
};

}  // namespace truestack
