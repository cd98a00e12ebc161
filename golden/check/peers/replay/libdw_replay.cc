// Runs libdw in a process of its own, where it may crash or hang. With an argument, it only prints
// libdw's version.
#include <cstdio>

#include "golden/check/peers/replay/libdw_session.h"
#include "golden/check/peers/replay/session.h"

int main(int argc, char** /*argv*/) {
  if (argc > 1) return std::puts(truestack::replay::LibdwVersion().c_str()) < 0 ? 1 : 0;
  return truestack::replay::Serve(truestack::replay::MakeLibdwSession);
}
