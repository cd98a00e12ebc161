// Gives the libraries that truestack knows the interface of a user's own.
#pragma once

#include "golden/check/peers/in_process/truestack_unwinder.h"

struct LoadedUnwinder {
  void (*unwind)(void* context, struct truestack_stack* stack);  // Null on failure; see dlerror().
  void* library;
};

// `interface` is "itanium", "libunwind", "absl" or "truestack". One process can load only one.
struct LoadedUnwinder LoadUnwinder(const char* interface, const char* path);
