// The feature sections that only simpleperf (Android) and hiperf (OpenHarmony) write.
#pragma once

#include "unwind/perf_data/records.h"

namespace truestack::perf {

void DecodeSimpleperfMetaInfo(ByteReader& in, Header& header);

// Takes the build IDs from hiperf's table of files and their symbols.
void DecodeHiperfBuildIds(ByteReader& in, Header& header);

}  // namespace truestack::perf
