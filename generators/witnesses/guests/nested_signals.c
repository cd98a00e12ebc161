// A handler that is interrupted by another signal, and that one by its own.
#include "generators/witnesses/guests/interruption.h"

static volatile int depth;

OPAQUE static void OnSignal(int number, siginfo_t* info, void* context) {
  (void)number, (void)info;
  NOTE_SIGNAL(context, signalled);
  Probe(&self);
  if (++depth < 3) Raise(&self, SIGUSR2);
}

int main(int argc, char** argv) {
  START(argc, argv);
  Handle(SIGUSR1, OnSignal, 0);
  Handle(SIGUSR2, OnSignal, SA_NODEFER);
  Raise(&self, SIGUSR1);
  return 0;
}
