// Jumps out of several calls at once, into the middle of a recursion.
#include <setjmp.h>

#include "generators/witnesses/guests/report.h"

static jmp_buf landing;

OPAQUE static void Jump(const struct Frame* caller) {
  NOTE(caller);
  Probe(&self);
  longjmp(landing, 1);
}

OPAQUE static void Land(const struct Frame* caller) {
  NOTE(caller);
  if (setjmp(landing) == 0) Descend(&self, 2, Jump);
  Probe(&self);
  if (setjmp(landing) == 0) longjmp(landing, 1);
  Probe(&self);
}

int main(int argc, char** argv) {
  START(argc, argv);
  Descend(&self, 1, Land);
  return 0;
}
