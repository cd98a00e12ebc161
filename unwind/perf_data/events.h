// An event's perf_event_attr, to and from bytes, and its name where the recording does not list
// one.
#pragma once

#include "unwind/io/byte_writer.h"
#include "unwind/perf_data/records.h"

namespace truestack::perf {

// PERF_ATTR_SIZE_VER5, which perf has read since Linux 4.1.
inline constexpr uint32_t kEncodedAttrSize = 112;

// `attr` may be of any size: the structure only ever grew, and absent fields are zero.
Event DecodeEventAttr(ByteReader attr);
void EncodeEventAttr(const Event& event, ByteWriter& out);

// The name that perf gives an event when the recording gives none.
std::string DefaultEventName(const Event& event);

// A tracepoint's attribute holds only a number. `tracing_data` is perf's copy of the format files
// in tracefs. Returns false if it is damaged.
bool NameTracepoints(Bytes tracing_data, Header& header);

// `entry` is from the table of event types that perf wrote until Linux 3.11.
void NameTracepointFromEventType(ByteReader entry, Header& header);

// Sets Event::may_add_caller, from the events' names and the kernel's release.
void MarkEntryProbes(Header& header);
// The first release that makes it true.
inline constexpr std::string_view kReleaseThatAddsCallers = "6.12";

}  // namespace truestack::perf
