// Lets a signal handler note the instruction that it interrupted.
#pragma once

#include <signal.h>
#include <ucontext.h>

#include "fixtures/machine.h"
#include "generators/witnesses/guests/report.h"

// A handler's own return address is the trampoline.
#define NOTE_SIGNAL(context, caller)                                                     \
  const struct Frame interrupted = {                                                     \
      (const void*)(uintptr_t)((ucontext_t*)(context))->uc_mcontext.SAVED_PC, (caller)}; \
  NOTE(&interrupted)

// The frames above the instruction that the next signal interrupts.
static const struct Frame* volatile signalled;

static void Handle(int number, void (*handler)(int, siginfo_t*, void*), int flags) {
  const struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
  if (sigaction(number, &action, NULL) != 0) abort();
}

OPAQUE static void Raise(const struct Frame* caller, int number) {
  NOTE(caller);
  const struct Frame library = {NULL, &self};
  signalled = &library;
  raise(number);
  signalled = NULL;
  Probe(&self);
}
