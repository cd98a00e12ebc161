// Weighs the samples of `perf record -e '{a,b}:S'`, as perf does. Each holds the running totals of
// its group's counters, and stands for what each of them has gained since the sample before.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "unwind/perf_data/read/record_decoder.h"

namespace truestack::perf {

class CounterDeltas {
 public:
  // `decoder` outlives it.
  CounterDeltas(const RecordDecoder& decoder, std::endian order)
      : decoder_(decoder), order_(order) {}

  // Must see every record, in order. The result is `record`, or else lasts until the next call: a
  // sample with its `counts`, and with the count of its own event as its period.
  const Record& Weigh(const Record& record);

 private:
  const RecordDecoder& decoder_;
  std::endian order_;
  // By thread, then by the counter's ID.
  absl::flat_hash_map<int32_t, absl::flat_hash_map<uint64_t, uint64_t>> totals_;
  std::vector<EventCount> counts_;
  Record weighed_;
};

}  // namespace truestack::perf
