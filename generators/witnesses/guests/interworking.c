// Calls and tail calls between ARM and Thumb code.
#include "generators/witnesses/guests/report.h"

#ifdef __arm__
#define IN_MODE(mode) __attribute__((target(mode)))
#else
#define IN_MODE(mode)
#endif

OPAQUE IN_MODE("arm") static void InArm(const struct Frame* caller, int depth);

OPAQUE IN_MODE("thumb") static void InThumb(const struct Frame* caller, int depth) {
  NOTE(caller);
  if (depth > 0) InArm(&self, depth - 1);
  Probe(&self);
}

OPAQUE IN_MODE("arm") static void InArm(const struct Frame* caller, int depth) {
  NOTE(caller);
  void (*volatile indirect)(const struct Frame*, int) = InThumb;
  indirect(&self, depth);
  Probe(&self);
}

OPAQUE IN_MODE("arm") static void JumpToThumb(const struct Frame* caller) { InThumb(caller, 1); }

OPAQUE IN_MODE("thumb") static void JumpToArm(const struct Frame* caller) { InArm(caller, 1); }

int main(int argc, char** argv) {
  START(argc, argv);
  JumpToThumb(&self);
  JumpToArm(&self);
  Probe(&self);
  return 0;
}
