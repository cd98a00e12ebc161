// Calls through each library that its further arguments name, unloading one before the next.
#include <dlfcn.h>

#include "generators/witnesses/guests/report.h"

int main(int argc, char** argv) {
  START(argc, argv);
  for (int i = 2; i < argc; ++i) {
    void* loaded = dlopen(argv[i], RTLD_LAZY);
    if (loaded == NULL) return 1;
    void (*call_back)(const struct Frame*, void (*)(const struct Frame*)) =
        dlsym(loaded, "CallBack");
    call_back(&self, Probe);
    dlclose(loaded);
    Descend(&self, 0, NULL);
  }
  return 0;
}
