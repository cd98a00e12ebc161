// Jumps out of two nested handlers, on the thread's stack and then on an alternate one.
#include <setjmp.h>

#include "generators/witnesses/guests/interruption.h"

static sigjmp_buf landing;

OPAQUE static void OnSignal(int number, siginfo_t* info, void* context) {
  (void)info;
  NOTE_SIGNAL(context, signalled);
  Probe(&self);
  if (number == SIGUSR1) Raise(&self, SIGUSR2);
  siglongjmp(landing, 1);
}

OPAQUE static void Land(const struct Frame* caller, int flags) {
  NOTE(caller);
  Handle(SIGUSR1, OnSignal, flags);
  Handle(SIGUSR2, OnSignal, flags);
  if (sigsetjmp(landing, 1) == 0) Raise(&self, SIGUSR1);
  Descend(&self, 0, NULL);
}

int main(int argc, char** argv) {
  START(argc, argv);
  static char memory[1 << 16];
  const stack_t stack = {.ss_sp = memory, .ss_size = sizeof(memory)};
  if (sigaltstack(&stack, NULL) != 0) return 1;
  Land(&self, 0);
  Land(&self, SA_ONSTACK);
  Probe(&self);
  return 0;
}
