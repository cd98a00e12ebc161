// Preloaded by a test: makes libdw crash or hang, as $FAULT says, on a process's 100th sample.
#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

int dwfl_getthread_frames(Dwfl* dwfl, pid_t tid, int (*callback)(Dwfl_Frame*, void*), void* arg) {
  static int calls = 0;
  if (++calls == 100) {
    while (std::getenv("FAULT") == std::string_view("hang")) pause();
    std::abort();
  }
  const auto real =
      reinterpret_cast<decltype(&dwfl_getthread_frames)>(dlsym(RTLD_NEXT, "dwfl_getthread_frames"));
  return real(dwfl, tid, callback, arg);
}
