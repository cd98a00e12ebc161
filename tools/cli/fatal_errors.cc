#include "tools/cli/fatal_errors.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <new>

#include "tools/cli/command.h"
#include "unwind/io/file_watch.h"

namespace truestack::cli {
namespace {

// Allocates nothing and unwinds nothing. Unfinished output and temporary directories go away
// however the process ends.
[[noreturn]] void Fail(const char* subject, const char* rest) {
  static std::atomic_flag has_failed;
  while (has_failed.test_and_set()) pause();  // Another thread is saying why.
  const auto piece = [](const char* text) { return iovec{const_cast<char*>(text), strlen(text)}; };
  const iovec line[] = {piece("truestack: "), piece(subject), piece(rest)};
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, line, std::size(line));
  _exit(kUnusable);
}

}  // namespace

void HandleFatalErrors() {
  std::set_new_handler([] { Fail("out of memory", "\n"); });
  HandleFileChanges([](const char* path) { Fail(path, ": changed while it was being read\n"); });
  // Each further arena would reserve 64 MiB of what is allowed.
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
    mallopt(M_ARENA_MAX, 1);
}

}  // namespace truestack::cli
