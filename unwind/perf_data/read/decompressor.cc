#include "unwind/perf_data/read/decompressor.h"

#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "unwind/perf_data/format.h"

namespace truestack::perf {

Decompressor::Decompressor()
    : context_(ZSTD_createDCtx(), ZSTD_freeDCtx), buffer_(2 * kMaxRecordSize) {}

absl::StatusOr<Bytes> Decompressor::Peek(size_t size) {
  while (end_ - begin_ < size && (!chunk_.empty() || may_hold_output_)) {
    if (context_ == nullptr) return absl::ResourceExhaustedError("no memory for zstd");
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
    ZSTD_inBuffer in = {chunk_.data(), chunk_.size(), 0};
    ZSTD_outBuffer out = {buffer_.data(), buffer_.size(), end_};
    // zstd refuses a window over 128 MiB, which is what perf's highest level uses.
    const size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
      return absl::ResourceExhaustedError("no memory for zstd");
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
      return absl::ResourceExhaustedError("compressed with a window of more than 128 MiB");
    if (ZSTD_isError(result)) {
      return absl::DataLossError(
          absl::StrCat("damaged compressed data: ", ZSTD_getErrorName(result)));
    }
    chunk_ = chunk_.subspan(in.pos);
    end_ = out.pos;
    may_hold_output_ = out.pos == out.size;
  }
  return Bytes(buffer_).subspan(begin_, std::min(size, end_ - begin_));
}

}  // namespace truestack::perf
