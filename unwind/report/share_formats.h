// The shares of a profile, for people and for programs. docs/report.md lists the keys.
#pragma once

#include "unwind/report/shares.h"

namespace truestack {

// Each table has up to `limit` functions.
std::string SharesText(const std::vector<EventShares>& events, uint64_t limit);
std::string SharesJson(const std::vector<EventShares>& events);

}  // namespace truestack
