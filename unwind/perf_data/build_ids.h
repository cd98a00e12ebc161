// The build IDs that a recording lists for its binaries.
#pragma once

#include "unwind/io/byte_writer.h"
#include "unwind/perf_data/records.h"

namespace truestack::perf {

// Whether a recording's ID is that of a file whose note holds `actual`. A recording keeps at most
// 20 bytes, and older writers pad a shorter ID with zeros without saying so.
bool BuildIdMatches(std::string_view recorded, std::string_view actual);

// `in` is the feature section, or one record of a pipe: they have the same layout.
void DecodeBuildIds(ByteReader& in, Header& header);
void EncodeBuildIds(const Header& header, ByteWriter& out);

}  // namespace truestack::perf
