// Writes a recording: its records as the kernel would, their compression, and the file around them.
#pragma once

#include <memory>

#include "unwind/io/byte_writer.h"
#include "unwind/io/output_file.h"
#include "unwind/perf_data/records.h"

struct ZSTD_CCtx_s;

namespace truestack::perf {

// The sample fields that EncodeRecord() can write.
inline constexpr uint64_t kEncodableFields = kSampleIp | kSampleTid | kSampleTime | kSampleCpu |
                                             kSamplePeriod | kSampleCallchain | kSampleRegsUser |
                                             kSampleStackUser;

// The most of a build ID that an MMAP2 record holds.
inline constexpr size_t kMmapBuildIdSize = 20;

// Replaces the contents of `out`. `event` has kFlagSampleIdAll. A record with no body is written as
// the end of a round.
void EncodeRecord(const Event& event, const Record& record, ByteWriter& out);

// Packs records as `perf record -z` does: one zstd stream that never ends, cut into records.
class Compressor {
 public:
  // So much fits in a record even if it does not compress.
  static constexpr size_t kLargestChunk = 63 << 10;

  // No compressed record expands to more than `chunk_size`, which is at most kLargestChunk.
  explicit Compressor(int level = 1, size_t chunk_size = kLargestChunk);

  // These append whole compressed records to `out`, as they are ready.
  void Add(Bytes bytes, ByteWriter& out);
  void Flush(ByteWriter& out);
  // The section of the file that tells perf how to expand them.
  ByteWriter Feature(std::endian order) const;

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> stream_;
  int level_;
  size_t chunk_size_;
  size_t waiting_ = 0;
  std::string packed_;
  size_t packed_size_ = 0;
};

// Append the records to `file` between these two calls. The header's events must not change.
absl::Status BeginFile(const Header& header, OutputFile& file);
absl::Status EndFile(const Header& header, OutputFile& file,
                     const Compressor* compressor = nullptr);

}  // namespace truestack::perf
