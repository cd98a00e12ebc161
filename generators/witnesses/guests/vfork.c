// vfork, which takes its return address off the stack while the child runs.
#include <sys/wait.h>
#include <unistd.h>

#include "generators/witnesses/guests/report.h"

OPAQUE static void Fork(const struct Frame* caller) {
  NOTE(caller);
  if (vfork() == 0) {
    Probe(&self);
    _exit(0);
  }
  wait(NULL);
  Probe(&self);
}

int main(int argc, char** argv) {
  START(argc, argv);
  Descend(&self, 1, Fork);
  return 0;
}
