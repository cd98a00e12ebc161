// struct perf_event_attr, to and from bytes.
#pragma once

#include "unwind/io/byte_writer.h"
#include "unwind/perf_data/records.h"

namespace truestack::perf {

// PERF_ATTR_SIZE_VER5, which perf has read since Linux 4.1.
inline constexpr uint32_t kEncodedAttrSize = 112;

// `attr` may be of any size: the structure only ever grew, and absent fields are zero.
Event DecodeEventAttr(ByteReader attr);
void EncodeEventAttr(const Event& event, ByteWriter& out);

}  // namespace truestack::perf
