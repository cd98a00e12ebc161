#include "unwind/output/gzip_output.h"

#define ZLIB_CONST
#include <zlib.h>

#include "unwind/io/status_macros.h"

namespace truestack {

GzipOutput::GzipOutput(TextOutput& out) : out_(out), stream_(std::make_unique<z_stream>()) {
  constexpr int kGzipWrapper = 16;
  // If this fails, so does each deflate().
  deflateInit2(stream_.get(), Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kGzipWrapper, MAX_MEM_LEVEL,
               Z_DEFAULT_STRATEGY);
}

GzipOutput::~GzipOutput() { deflateEnd(stream_.get()); }

absl::Status GzipOutput::Write(std::string_view bytes) {
  constexpr size_t kMostAtOnce = 1 << 30;  // zlib counts in 32 bits.
  for (size_t done = 0; done < bytes.size(); done += kMostAtOnce)
    RETURN_IF_ERROR(Deflate(bytes.substr(done, kMostAtOnce), Z_NO_FLUSH));
  return absl::OkStatus();
}

absl::Status GzipOutput::Finish() { return Deflate({}, Z_FINISH); }

absl::Status GzipOutput::Deflate(std::string_view bytes, int flush) {
  stream_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_->avail_in = bytes.size();
  do {
    char block[16 << 10];
    stream_->next_out = reinterpret_cast<Bytef*>(block);
    stream_->avail_out = sizeof(block);
    if (deflate(stream_.get(), flush) == Z_STREAM_ERROR)
      return absl::ResourceExhaustedError("out of memory");
    RETURN_IF_ERROR(out_.Write({block, sizeof(block) - stream_->avail_out}));
  } while (stream_->avail_out == 0);
  return absl::OkStatus();
}

}  // namespace truestack
