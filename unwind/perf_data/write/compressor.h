// Packs records as `perf record -z` does: one zstd stream that never ends, cut into records.
#pragma once

#include <memory>

#include "unwind/io/byte_writer.h"

struct ZSTD_CCtx_s;

namespace truestack::perf {

class Compressor {
 public:
  // So much fits in a record even if it does not compress.
  static constexpr size_t kLargestChunk = 63 << 10;

  // No compressed record expands to more than `chunk_size`, which is at most kLargestChunk.
  explicit Compressor(int level = 1, size_t chunk_size = kLargestChunk);

  // These append whole compressed records to `out`, as they are ready.
  void Add(Bytes bytes, ByteWriter& out);
  void Flush(ByteWriter& out);

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> stream_;
  size_t chunk_size_;
  size_t waiting_ = 0;
  std::string packed_;
  size_t packed_size_ = 0;
};

}  // namespace truestack::perf
