// What converting does to an event, wherever its attribute is stored.
#pragma once

#include <bit>
#include <optional>
#include <string>

#include "unwind/perf_data/records.h"

namespace truestack {

// Why the event's samples have to be copied as they are, though it has a call graph: perf finds
// more of a stack in them than we do.
std::optional<std::string_view> ReasonToKeep(const perf::Event& event);

inline bool IsConverted(const perf::Event& event) {
  return event.has_call_graph() && !ReasonToKeep(event);
}

// These change `bytes` in place, from `offset` on. The attribute may be of any version. An event
// that is not converted stays as it is, with any registers.
void ConvertAttr(std::string& bytes, size_t offset, size_t size, std::endian order);
// For the EVENT_DESC feature.
void ConvertEventDescriptions(std::string& bytes, size_t offset, std::endian order);

}  // namespace truestack
