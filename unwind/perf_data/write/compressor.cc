#include "unwind/perf_data/write/compressor.h"

#include <zstd.h>

#include <algorithm>
#include <cstdlib>

#include "unwind/perf_data/format.h"

namespace truestack::perf {
namespace {

// Returns the new size of `packed`, which has room for a chunk, so one call does all the work.
size_t Pack(ZSTD_CCtx* stream, Bytes bytes, ZSTD_EndDirective end, std::string& packed,
            size_t size) {
  ZSTD_inBuffer in = {bytes.data(), bytes.size(), 0};
  ZSTD_outBuffer out = {packed.data(), packed.size(), size};
  if (ZSTD_isError(ZSTD_compressStream2(stream, &out, &in, end))) std::abort();  // Out of memory.
  return out.pos;
}

}  // namespace

Compressor::Compressor(int level, size_t chunk_size)
    : stream_(ZSTD_createCCtx(), ZSTD_freeCCtx),
      chunk_size_(chunk_size),
      packed_(kMaxRecordSize - kRecordHeaderSize, '\0') {
  ZSTD_CCtx_setParameter(stream_.get(), ZSTD_c_compressionLevel, level);
}

void Compressor::Add(Bytes bytes, ByteWriter& out) {
  for (ByteReader in(bytes); !in.done();) {
    const Bytes part = in.Take(std::min(in.remaining(), chunk_size_ - waiting_));
    packed_size_ = Pack(stream_.get(), part, ZSTD_e_continue, packed_, packed_size_);
    waiting_ += part.size();
    if (waiting_ == chunk_size_) Flush(out);
  }
}

void Compressor::Flush(ByteWriter& out) {
  if (waiting_ == 0) return;
  const size_t size = Pack(stream_.get(), {}, ZSTD_e_flush, packed_, packed_size_);
  out.U32(kRecordCompressed).U16(0).U16(kRecordHeaderSize + size);
  out.Append(AsBytes(packed_).first(size));
  waiting_ = packed_size_ = 0;
}

}  // namespace truestack::perf
