// Nested handlers on an alternate stack: one in static memory, then one inside main's own frame.
#include "generators/witnesses/guests/interruption.h"

enum { kStackSize = 1 << 16 };

OPAQUE static void OnSignal(int number, siginfo_t* info, void* context) {
  (void)info;
  NOTE_SIGNAL(context, signalled);
  Descend(&self, 0, NULL);
  if (number == SIGUSR1) Raise(&self, SIGUSR2);
}

int main(int argc, char** argv) {
  START(argc, argv);
  static char elsewhere[kStackSize];
  char above[kStackSize];
  char* const stacks[] = {elsewhere, above};
  Handle(SIGUSR1, OnSignal, SA_ONSTACK);
  Handle(SIGUSR2, OnSignal, SA_ONSTACK);
  for (int i = 0; i < 2; ++i) {
    const stack_t stack = {.ss_sp = stacks[i], .ss_size = kStackSize};
    if (sigaltstack(&stack, NULL) != 0) return 1;
    Raise(&self, SIGUSR1);
  }
  return 0;
}
