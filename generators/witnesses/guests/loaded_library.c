// The library that dlopen.c loads.
#include "generators/witnesses/guests/frame.h"

OPAQUE void Inner(const struct Frame* caller, void (*function)(const struct Frame*)) {
  NOTE(caller);
  function(&self);
}

void CallBack(const struct Frame* caller, void (*function)(const struct Frame*)) {
  NOTE(caller);
  Inner(&self, function);  // Through the PLT, and the first time through the lazy resolver.
  Inner(&self, function);
}
