// `busy_guest spawn` starts a program that is not there. `busy_guest FILE...` links each library in
// turn to ./plugin.node, and runs it. With -DSIZE=N it is such a library.
#ifdef SIZE

int Work(int index) {
  volatile char frame[SIZE] = {0};
  return frame[index];
}

#else

#include <dlfcn.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "spawn") == 0) {
    pid_t child = 0;
    posix_spawn(&child, "/absent", NULL, NULL, argv, NULL);
    wait(NULL);
    return 0;
  }
  for (int i = 1; i < argc; ++i) {
    unlink("plugin.node");
    void* library = link(argv[i], "plugin.node") == 0 ? dlopen("./plugin.node", RTLD_NOW) : NULL;
    if (library == NULL || ((int (*)(int))dlsym(library, "Work"))(i) != 0) return 1;
    dlclose(library);
  }
  return 0;
}

#endif
