// Rewrites one sample, with its unwound stack in place of its registers and stack bytes.
#pragma once

#include <vector>

#include "unwind/engine/stack.h"
#include "unwind/io/byte_writer.h"
#include "unwind/perf_data/records.h"

namespace truestack {

class SampleConverter {
 public:
  explicit SampleConverter(std::endian order) : out_(order) {}

  // `record` is a sample whose event is converted. The result lasts until the next call. Fails if
  // the sample's stack bytes hold callers that it could not keep.
  absl::StatusOr<Bytes> Convert(const perf::Record& record, const Stack& stack);

 private:
  uint16_t FinishChain(const perf::Sample& sample, const Stack& stack, size_t max_entries);

  std::vector<uint64_t> chain_;
  ByteWriter out_;
};

}  // namespace truestack
