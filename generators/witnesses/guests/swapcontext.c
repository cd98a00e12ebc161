// Two coroutines on neighbouring stacks, which yield from deep in their calls and then finish.
#include <ucontext.h>

#include "generators/witnesses/guests/report.h"

enum { kCoroutines = 2, kStackSize = 1 << 16 };
static ucontext_t scheduler;
static ucontext_t coroutines[kCoroutines];
static int running;

OPAQUE static void Yield(const struct Frame* caller) {
  NOTE(caller);
  swapcontext(&coroutines[running], &scheduler);
  Probe(&self);
}

// No call leads here, so the chain ends here, though makecontext() plants a return address.
OPAQUE static void Coroutine(void) {
  Descend(NULL, running, Yield);
  Probe(NULL);
  __asm__ volatile("");  // Not a tail call.
}

OPAQUE static void Resume(const struct Frame* caller) {
  NOTE(caller);
  swapcontext(&scheduler, &coroutines[running]);
  Probe(&self);
}

OPAQUE static void Create(ucontext_t* context, char* stack) {
  getcontext(context);
  context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = kStackSize};
  context->uc_link = &scheduler;
  makecontext(context, Coroutine, 0);
}

int main(int argc, char** argv) {
  START(argc, argv);
  static char stacks[kCoroutines][kStackSize];
  for (int i = 0; i < kCoroutines; ++i) Create(&coroutines[i], stacks[i]);
  for (int turn = 0; turn < 2 * kCoroutines; ++turn) {
    running = turn % kCoroutines;
    Descend(&self, 0, Resume);
  }
  return 0;
}
