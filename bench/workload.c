// The program that the benchmarks sample: it builds, prints and sorts a search tree of strings, so
// its stacks mix recursion, the C library and callbacks.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kWords = 1000 };

struct Node {
  char word[16];
  struct Node* children[2];
};

__attribute__((noinline)) static struct Node* Insert(struct Node* node, unsigned number) {
  char word[sizeof(node->word)];
  snprintf(word, sizeof(word), "%x", number);
  if (node == NULL) {
    node = calloc(1, sizeof(*node));
    if (node == NULL) abort();
    memcpy(node->word, word, sizeof(word));
  } else {
    struct Node** child = &node->children[strcmp(word, node->word) > 0];
    *child = Insert(*child, number);
  }
  return node;
}

__attribute__((noinline)) static const char** Collect(const struct Node* node, const char** words) {
  if (node == NULL) return words;
  words = Collect(node->children[1], Collect(node->children[0], words));
  *words = node->word;
  return words + 1;
}

static int CompareAsNumbers(const void* left, const void* right) {
  const unsigned long a = strtoul(*(const char* const*)left, NULL, 16);
  const unsigned long b = strtoul(*(const char* const*)right, NULL, 16);
  return (a > b) - (a < b);
}

int main(void) {
  static const char* words[kWords];
  struct Node* root = NULL;
  unsigned number = 1;
  for (int i = 0; i < kWords; ++i) root = Insert(root, number = number * 1664525 + 1013904223);
  Collect(root, words);
  qsort(words, kWords, sizeof(words[0]), CompareAsNumbers);
  for (int i = 0; i < kWords; ++i) puts(words[i]);
  return 0;
}
