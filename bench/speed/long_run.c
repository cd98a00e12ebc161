// A program that runs for as long as it is asked to: `long_run calls|loop ROUNDS`. A tight loop is
// what plain QEMU runs fastest, and so the hardest case for a recorder.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kCount = 20000 };

static unsigned numbers[kCount];

static int Compare(const void* left, const void* right) {
  const unsigned a = *(const unsigned*)left;
  const unsigned b = *(const unsigned*)right;
  return (a > b) - (a < b);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const int sorts = strcmp(argv[1], "calls") == 0;
  unsigned number = 1;
  for (long round = strtol(argv[2], NULL, 10); round > 0; --round) {
    for (int i = 0; i < kCount; ++i) numbers[i] ^= number = number * 1664525 + 1013904223;
    if (sorts) qsort(numbers, kCount, sizeof(numbers[0]), Compare);
  }
  printf("result %x\n", numbers[0] ^ number);
  return 0;
}
