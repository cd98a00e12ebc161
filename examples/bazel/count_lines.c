// Counts the lines of a file.
#include <stdio.h>

static int count_lines(FILE* file) {
  int lines = 0;
  for (int c = getc(file); c != EOF; c = getc(file)) lines += c == '\n';
  return lines;
}

int main(int argc, char** argv) {
  FILE* file = argc == 2 ? fopen(argv[1], "r") : NULL;
  if (file == NULL) return 1;
  printf("%d lines\n", count_lines(file));
  return fclose(file);
}
