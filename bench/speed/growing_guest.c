// A program of any size in one way: `growing_guest threads|libraries|recursion COUNT [DIRECTORY]`.
// The libraries are DIRECTORY/0.so and so on, each a copy of this file built with -DLIBRARY.
#ifdef LIBRARY

int Next(int number) { return number + 1; }

#else

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_barrier_t all_started;

static void* Wait(void* unused) {
  pthread_barrier_wait(&all_started);
  return unused;
}

static int RunThreads(int count) {
  pthread_barrier_init(&all_started, NULL, count + 1);
  for (int i = 0; i < count; ++i) {
    pthread_t thread = 0;
    if (pthread_create(&thread, NULL, Wait, NULL) != 0) return 1;
  }
  Wait(NULL);
  pthread_exit(NULL);
}

static int LoadLibraries(int count, const char* directory) {
  for (int i = 0; i < count;) {
    char* path = NULL;
    void* library = asprintf(&path, "%s/%d.so", directory, i) > 0 ? dlopen(path, RTLD_NOW) : NULL;
    free(path);
    if (library == NULL) return 1;
    i = ((int (*)(int))dlsym(library, "Next"))(i);
  }
  return 0;
}

static volatile int deepest;

__attribute__((noinline)) static void Recurse(int depth) {
  if (depth > 0) Recurse(depth - 1);
  deepest = depth;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const int count = (int)strtol(argv[2], NULL, 10);
  if (strcmp(argv[1], "threads") == 0) return RunThreads(count);
  if (strcmp(argv[1], "libraries") == 0) return LoadLibraries(count, argv[3]);
  Recurse(count);
  return 0;
}

#endif
