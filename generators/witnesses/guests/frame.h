// A list of return addresses, in which each function notes its own for its callees.
#pragma once

#ifdef __clang__
#define OPAQUE __attribute__((noinline))
#else
#define OPAQUE __attribute__((noipa))
#endif

struct Frame {
  const void* address;  // Null stands for frames in libraries, and the program's call into them.
  const struct Frame* caller;
};

// Both declare `self`. Handing on its address also rules out a tail call.
#define NOTE(caller) const struct Frame self = {__builtin_return_address(0), (caller)}
#define NOTE_CALL_BY_LIBRARY(caller)          \
  const struct Frame library = {0, (caller)}; \
  NOTE(&library)
