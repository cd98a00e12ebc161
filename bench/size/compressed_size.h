// How many bytes `perf record -z` would make of a stream of records.
#pragma once

#include "unwind/perf_data/write/compressor.h"

namespace truestack {

class CompressedSize {
 public:
  // Compressing every row of a large recording would take many times as long as all the rest. So
  // past its start, only some stretches are compressed, and they stand for those between them.
  enum Part { kStart, kStretch, kBetween };
  // `position` counts the recording's own bytes, so that every row has the same stretches.
  static Part PartAt(uint64_t position);

  // `record` may be empty in kBetween.
  void Add(Part part, size_t size, Bytes record);
  uint64_t Finish();

 private:
  void Count();

  perf::Compressor compressor_;
  ByteWriter output_;
  Part part_ = kStart;
  uint64_t plain_[3] = {};
  uint64_t packed_[3] = {};
};

}  // namespace truestack
