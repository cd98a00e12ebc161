// Finds the names of tracepoints, whose attributes hold only a number.
#pragma once

#include "unwind/perf_data/records.h"

namespace truestack::perf {

// `tracing_data` is perf's copy of the format files in tracefs. Returns false if it is damaged.
bool NameTracepoints(Bytes tracing_data, Header& header);

// `entry` is from the table of event types that perf wrote until Linux 3.11.
void NameTracepointFromEventType(ByteReader entry, Header& header);

}  // namespace truestack::perf
