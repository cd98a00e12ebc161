// Expands the one zstd stream that runs through a file's compressed records, a little at a time.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "unwind/io/byte_reader.h"

struct ZSTD_DCtx_s;

namespace truestack::perf {

class Decompressor {
 public:
  Decompressor();

  // `chunk` must last until Peek() comes up short.
  void Feed(Bytes chunk) { chunk_ = chunk; }

  // The next `size` bytes, which is at most kMaxRecordSize, or fewer if it needs another chunk.
  // They last until the next Peek().
  absl::StatusOr<Bytes> Peek(size_t size);
  // `size` is at most what Peek() just gave.
  void Skip(size_t size) { begin_ += size; }
  bool has_leftover() const { return begin_ != end_; }

 private:
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  Bytes chunk_;
  bool may_hold_output_ = false;
  std::vector<uint8_t> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace truestack::perf
