#include "bench/size/compressed_size.h"

#include <cmath>

namespace truestack {

CompressedSize::Part CompressedSize::PartAt(uint64_t position) {
  constexpr uint64_t kStartSize = 16 << 20;
  constexpr uint64_t kStretchSize = 1 << 20;
  constexpr uint64_t kPeriod = 8 << 20;
  if (position < kStartSize) return kStart;
  return (position - kStartSize) % kPeriod < kStretchSize ? kStretch : kBetween;
}

void CompressedSize::Count() {
  packed_[part_] += output_.size();
  output_.Clear();
}

void CompressedSize::Add(Part part, size_t size, Bytes record) {
  if (part != part_) {
    compressor_.Flush(output_);
    Count();
    part_ = part;
  }
  plain_[part] += size;
  if (part == kBetween) return;
  compressor_.Add(record, output_);
  Count();
}

uint64_t CompressedSize::Finish() {
  compressor_.Flush(output_);
  Count();
  const uint64_t measured = packed_[kStart] + packed_[kStretch];
  if (plain_[kBetween] == 0) return measured;
  const double ratio =
      static_cast<double>(packed_[kStretch]) / static_cast<double>(plain_[kStretch]);
  return measured + std::llround(ratio * static_cast<double>(plain_[kBetween]));
}

}  // namespace truestack
