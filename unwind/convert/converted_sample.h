// Rewrites one sample, with its unwound stack in place of its registers and stack bytes.
#pragma once

#include <vector>

#include "unwind/arch/byte_writer.h"
#include "unwind/engine/stack.h"
#include "unwind/perf_data/records.h"

namespace truestack {

class SampleConverter {
 public:
  explicit SampleConverter(std::endian order) : out_(order) {}

  // `record` is a sample whose event has a call graph. The result lasts until the next call.
  Bytes Convert(const perf::Record& record, const Stack& stack);

 private:
  std::vector<uint64_t> chain_;
  ByteWriter out_;
};

}  // namespace truestack
