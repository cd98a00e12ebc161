// elfutils' unwinder: the adapter over libdwfl. It knows every architecture, on any host.
#pragma once

#include "golden/check/peers/replay/session.h"

namespace truestack::replay {

// It never claims to be complete: libdwfl.h says that an error may stand for the end of the stack.
std::unique_ptr<Session> MakeLibdwSession(Process process);

std::string LibdwVersion();

}  // namespace truestack::replay
