// Direct, indirect and recursive calls, and a callback from the C library.
#include "generators/witnesses/guests/report.h"

static const struct Frame* sorter;

OPAQUE static int Compare(const void* left, const void* right) {
  NOTE_CALL_BY_LIBRARY(sorter);
  Probe(&self);
  return *(const int*)left - *(const int*)right;
}

OPAQUE static void Sort(const struct Frame* caller) {
  NOTE(caller);
  int numbers[] = {3, 1, 4, 2};
  sorter = &self;
  qsort(numbers, 4, sizeof(int), Compare);
  sorter = NULL;
}

int main(int argc, char** argv) {
  START(argc, argv);
  Descend(&self, 2, Sort);
  return 0;
}
