// Runs libdw in a process of its own, where it may crash or hang.
#include "golden/peers/replay/libdw_session.h"
#include "golden/peers/replay/protocol.h"

int main() { return truestack::replay::Serve(truestack::replay::MakeLibdwSession); }
