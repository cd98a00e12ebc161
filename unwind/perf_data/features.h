// The feature sections that follow a recording's data, to and from a Header.
#pragma once

#include <map>

#include "unwind/io/byte_writer.h"
#include "unwind/perf_data/records.h"

namespace truestack::perf {

// Whether a recording's ID is that of a file whose note holds `actual`. A recording keeps at most
// 20 bytes, and older writers pad a shorter ID with zeros without saying so.
bool BuildIdMatches(std::string_view recorded, std::string_view actual);

// Ignores a feature that Header has no place for. Returns false if the section is damaged.
bool DecodeFeature(int feature, ByteReader section, Header& header);

std::map<Feature, ByteWriter> EncodeFeatures(const Header& header);

}  // namespace truestack::perf
