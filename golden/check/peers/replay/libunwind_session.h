// libunwind's remote interface, with accessors over a capture and with its cache on.
#pragma once

#include "golden/check/peers/replay/session.h"

namespace truestack::replay {

// `arch` must be the architecture of this process, for a build of libunwind knows only its own.
// Returns null, and sets `error`, if the library is not installed.
SessionMaker LoadLibunwind(std::string_view arch, std::string& error);

}  // namespace truestack::replay
