// Lets a guest report its own call chain, from __builtin_return_address alone.
//
// Probe() appends the chain to the file that the guest's first argument names: its length, then its
// addresses, as little-endian 64-bit words.
#pragma once

#include <endian.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "generators/witnesses/guests/frame.h"

#define START(argc, argv)                                                     \
  if ((argc) < 2) return 2;                                                   \
  report_fd = open((argv)[1], O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0600); \
  NOTE_CALL_BY_LIBRARY(0)

static int report_fd;

OPAQUE static void Probe(const struct Frame* caller) __asm__("Probe");
OPAQUE static void Probe(const struct Frame* caller) {
  NOTE(caller);
  uint64_t chain[64] = {0};
  size_t length = 0;
  for (const struct Frame* frame = &self; frame; frame = frame->caller) {
    chain[++length] = htole64((uintptr_t)frame->address);
  }
  chain[0] = htole64(length);
  if (write(report_fd, chain, (length + 1) * sizeof(chain[0])) < 0) abort();
}

// Probes on the way down and on the way back, and calls `bottom`, if any, in between.
OPAQUE __attribute__((unused)) static void Descend(const struct Frame* caller, int depth,
                                                   void (*bottom)(const struct Frame*)) {
  NOTE(caller);
  Probe(&self);
  if (depth > 0) {
    Descend(&self, depth - 1, bottom);
  } else if (bottom) {
    bottom(&self);
  }
  Probe(&self);
}
