// Usage: framehop_replay LIBRARY
// Runs framehop in a process of its own.
#include "golden/check/peers/replay/framehop_session.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::string error;
  const truestack::replay::SessionMaker make = truestack::replay::LoadFramehop(argv[1], error);
  return truestack::replay::Serve(make, error);
}
