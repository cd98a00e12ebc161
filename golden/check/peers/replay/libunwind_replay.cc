// Runs libunwind in a process of its own, of the architecture that the one argument names.
#include "golden/check/peers/replay/libunwind_session.h"
#include "golden/check/peers/replay/session.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::string error;
  const truestack::replay::SessionMaker make = truestack::replay::LoadLibunwind(argv[1], error);
  return truestack::replay::Serve(make, error);
}
