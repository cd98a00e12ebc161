// The counts of `script --format folded`, gathered from every thread and written in order.
#pragma once

#include <deque>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "unwind/output/text_output.h"

namespace truestack {

class FoldedStacks {
 public:
  // A stack is the codes of its event, its thread and its functions, outermost first.
  using Counts = absl::flat_hash_map<std::string, uint64_t>;

  // Any thread may call these two. The counts are that thread's alone.
  std::string CodeOf(std::string_view name);
  Counts& NewCounts();

  // Once the threads are done.
  absl::Status Write(TextOutput& out);

 private:
  std::mutex mutex_;
  absl::node_hash_map<std::string, uint32_t> numbers_;
  std::deque<Counts> counts_;
};

}  // namespace truestack
