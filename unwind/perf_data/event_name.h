// The name that perf gives an event when the recording gives none.
#pragma once

#include "unwind/perf_data/records.h"

namespace truestack::perf {

std::string DefaultEventName(const Event& event);

}  // namespace truestack::perf
