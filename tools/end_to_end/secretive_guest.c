// Spreads its argument over its locals and registers, and then calls a leaf.
#include <string.h>

__attribute__((noipa)) static long Leaf(long first, long second) { return first ^ second; }

// The words live across the first call, so they are in callee-saved registers, which Inner() saves.
__attribute__((noipa)) static long Inner(const char* text) {
  long words[4];
  memcpy(words, text, sizeof(words));
  const long first = words[0];
  const long second = words[1];
  return Leaf(Leaf(first, second), first) + second;
}

__attribute__((noipa)) static long Outer(const char* text) {
  long first = 0;
  long second = 0;
  memcpy(&first, text, sizeof(first));
  memcpy(&second, text + sizeof(first), sizeof(second));
  return Leaf(Inner(text) + first, second) + first;
}

// Except on x86, this is in the same segment as the code, and just after it.
const char kLiteral[] = "QZQZ in a literal";

int main(int argc, char** argv) {
  char copy[64] = "";
  strncpy(copy, argv[argc - 1], sizeof(copy) - 1);
  return Outer(copy) == 1;
}
