// Knows a recording that was packed for its journey, which has to be unpacked before it is read.
#pragma once

#include <optional>
#include <string>

#include "unwind/io/byte_reader.h"

namespace truestack::perf {

// The format and the command, for an input that opens with `start`. Nothing if it is not packed.
std::optional<std::string> HowToUnpack(const std::string& name, Bytes start);

}  // namespace truestack::perf
