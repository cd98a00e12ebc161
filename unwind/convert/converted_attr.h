// What converting does to an event, wherever its attribute is stored.
#pragma once

#include <bit>
#include <string>

namespace truestack {

// These change `bytes` in place, from `offset` on. The attribute may be of any version. An event
// with no call graph stays as it is, with any registers.
void ConvertAttr(std::string& bytes, size_t offset, size_t size, std::endian order);
// For the EVENT_DESC feature.
void ConvertEventDescriptions(std::string& bytes, size_t offset, std::endian order);

}  // namespace truestack
