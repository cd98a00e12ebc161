// framehop, which samply uses: the adapter over the library that framehop_adapter.rs becomes.
#pragma once

#include "golden/check/peers/replay/session.h"

namespace truestack::replay {

// Null, with the cause in `error`, if the library at `path` cannot be loaded.
SessionMaker LoadFramehop(const std::string& path, std::string& error);

}  // namespace truestack::replay
