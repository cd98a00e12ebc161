#include <stdlib.h>

long twice(long x, long (*f)(long));

int main(int argc, char** argv) {
  const long x = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
  return twice(x, labs) == 2 * x ? 0 : 1;
}
