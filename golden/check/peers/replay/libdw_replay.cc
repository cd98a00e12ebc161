// Runs libdw in a process of its own, where it may crash or hang.
#include "golden/check/peers/replay/libdw_session.h"
#include "golden/check/peers/replay/session.h"

int main() { return truestack::replay::Serve(truestack::replay::MakeLibdwSession); }
