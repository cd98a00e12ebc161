// A raised signal, a fault in a leaf, and a handler that is also called as a plain function.
#include <stdatomic.h>
#include <sys/mman.h>

#include "generators/witnesses/guests/interruption.h"

enum { kPageSize = 4096 };
static char* page;

OPAQUE static void OnSignal(int number, siginfo_t* info, void* context) {
  if (info == NULL) {
    NOTE(context);
    Probe(&self);
    return;
  }
  NOTE_SIGNAL(context, signalled);
  Descend(&self, 0, NULL);
  if (number == SIGSEGV) mprotect(page, kPageSize, PROT_WRITE);
}

OPAQUE static void Fault(const struct Frame* caller) {
  NOTE(caller);
  signalled = &self;
  atomic_signal_fence(memory_order_seq_cst);
  *(volatile char*)page = 1;
  atomic_signal_fence(memory_order_seq_cst);
  signalled = NULL;
}

int main(int argc, char** argv) {
  START(argc, argv);
  page = mmap(NULL, kPageSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Handle(SIGUSR1, OnSignal, 0);
  Handle(SIGSEGV, OnSignal, 0);
  Raise(&self, SIGUSR1);
  Descend(&self, 0, Fault);
  OnSignal(SIGUSR1, NULL, (void*)&self);
  return 0;
}
