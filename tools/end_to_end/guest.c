// Sorts and prints some numbers. Then, as its argument says, it exits, crashes, hangs or prints
// random numbers.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <unistd.h>

static volatile int* volatile nowhere;

static int Compare(const void* left, const void* right) {
  return *(const int*)left - *(const int*)right;
}

__attribute__((noinline)) static void Crash(void) { *nowhere = 0; }

int main(int argc, char** argv) {
  enum { kCount = 400 };  // Enough for qsort to ask how much memory there is.
  static int numbers[kCount];
  for (int i = 0; i < kCount; ++i) numbers[i] = i * 7 % kCount;
  qsort(numbers, kCount, sizeof(int), Compare);
  printf("%d to %d\n", numbers[0], numbers[kCount - 1]);
  fflush(stdout);
  if (argc > 1 && strcmp(argv[1], "crash") == 0) Crash();
  unsigned long long drawn[2];
  if (argc > 1 && strcmp(argv[1], "random") == 0 && getrandom(drawn, sizeof(drawn), 0) > 0)
    printf("random %llx\nrandom %lx\n", drawn[0], *(const unsigned long*)getauxval(AT_RANDOM));
  while (argc > 1 && strcmp(argv[1], "hang") == 0) pause();
  return 0;
}
