// Writes a Record as the kernel would.
#pragma once

#include "unwind/io/byte_writer.h"
#include "unwind/perf_data/records.h"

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

}  // namespace truestack::perf
