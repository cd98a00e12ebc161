// The table into which `hiperf record --dedup_stack` moves the callchains of its samples.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "unwind/perf_data/records.h"

namespace truestack::perf {

class HiperfStacks {
 public:
  // Returns false if the feature section is damaged.
  bool Load(ByteReader section);

  // Gives a sample that names an entry its callchain back. That lasts until the next call.
  void Restore(Record& record);

 private:
  absl::flat_hash_map<std::pair<int32_t, uint32_t>, uint64_t> nodes_;  // By PID and index.
  std::vector<uint64_t> callchain_;
};

}  // namespace truestack::perf
