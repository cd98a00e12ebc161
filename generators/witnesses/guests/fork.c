// A child that returns through the calls that its parent made.
#include <sys/wait.h>
#include <unistd.h>

#include "generators/witnesses/guests/report.h"

OPAQUE static void Fork(const struct Frame* caller) {
  NOTE(caller);
  if (fork() != 0) wait(NULL);
  Probe(&self);
}

int main(int argc, char** argv) {
  START(argc, argv);
  Descend(&self, 1, Fork);
  return 0;
}
