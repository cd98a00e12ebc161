// `script --format folded`: adds up the events of each distinct stack, and writes the sums in
// order.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/node_hash_map.h"
#include "unwind/output/sample_printer.h"
#include "unwind/output/stack_sums.h"
#include "unwind/output/text_output.h"
#include "unwind/perf_data/records.h"

namespace truestack {

// The weights, gathered from every thread.
class FoldedStacks {
 public:
  // A stack is the codes of its thread and its functions.
  using Weights = absl::node_hash_map<const perf::Event*, StackSums>;

  // Any thread may call these two. The weights are that thread's alone.
  std::string CodeOf(std::string_view name);
  Weights& NewWeights();

  // Once the threads are done. The events are those of `header`.
  absl::Status Write(const perf::Header& header, TextOutput& out);

 private:
  std::mutex mutex_;
  absl::node_hash_map<std::string, uint32_t> numbers_;
  std::deque<Weights> weights_;
};

// It only adds to `stacks`, and prints nothing itself. Both arguments outlive it.
std::unique_ptr<SamplePrinter> MakeFoldedPrinter(Symbolizer& symbolizer, FoldedStacks& stacks);

}  // namespace truestack
