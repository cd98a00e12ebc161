// Boost.Context's fibers, which yield from deep in their calls. Each ends as Boost's own do, with a
// function that runs on top of the stack that it resumes.
#include <dlfcn.h>

#include "generators/witnesses/guests/report.h"

// The library's C interface.
struct Transfer {
  void* context;
  void* data;
};
static void* (*make)(void* top, size_t size, void (*first)(struct Transfer));
static struct Transfer (*jump)(void* to, void* data);
static struct Transfer (*on_top)(void* to, void* data,
                                 struct Transfer (*function)(struct Transfer));

enum { kFibers = 2, kStackSize = 1 << 16 };
static void* scheduler;
static const struct Frame* resumer;
static void* fibers[kFibers];
static int running;

OPAQUE static void Yield(const struct Frame* caller) {
  NOTE(caller);
  scheduler = jump(scheduler, NULL).context;
  Probe(&self);
}

// It returns in place of the call that left the scheduler's stack.
OPAQUE static struct Transfer Finish(struct Transfer from) {
  NOTE(resumer);
  Probe(&self);
  return from;
}

OPAQUE static void Fiber(struct Transfer from) {
  scheduler = from.context;
  Descend(NULL, running, Yield);
  Probe(NULL);
  on_top(scheduler, NULL, Finish);
  abort();
}

OPAQUE static void Resume(const struct Frame* caller) {
  NOTE(caller);
  resumer = &self;
  fibers[running] = jump(fibers[running], NULL).context;
  Probe(&self);
}

int main(int argc, char** argv) {
  START(argc, argv);
  void* boost = dlopen("libboost_context.so.1.74.0", RTLD_NOW);
  if (!boost) return 2;
  make = dlsym(boost, "make_fcontext");
  jump = dlsym(boost, "jump_fcontext");
  on_top = dlsym(boost, "ontop_fcontext");
  static char stacks[kFibers][kStackSize];
  for (int i = 0; i < kFibers; ++i) fibers[i] = make(stacks[i] + kStackSize, kStackSize, Fiber);
  for (int turn = 0; turn < 2 * kFibers; ++turn) {
    running = turn % kFibers;
    Descend(&self, 0, Resume);
  }
  return 0;
}
