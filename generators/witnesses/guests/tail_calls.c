// Direct, indirect and mutual tail calls. These functions note nothing, for they leave no frame.
#include "fixtures/machine.h"
#include "generators/witnesses/guests/report.h"

OPAQUE static void Pong(const struct Frame* caller, int turns);

OPAQUE static void Ping(const struct Frame* caller, int turns) {
  if (turns == 0) {
    Probe(caller);
  } else {
    Pong(caller, turns - 1);
  }
}

OPAQUE static void Pong(const struct Frame* caller, int turns) { Ping(caller, turns); }

OPAQUE static void Forward(const struct Frame* caller, void (*next)(const struct Frame*)) {
#ifdef NO_INDIRECT_TAIL_CALLS
  NOTE(caller);
  caller = &self;
#endif
  next(caller);
}

int main(int argc, char** argv) {
  START(argc, argv);
  Ping(&self, 3);
  Forward(&self, Probe);
  Probe(&self);
  return 0;
}
