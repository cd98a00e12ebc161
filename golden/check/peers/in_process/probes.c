#include "golden/check/peers/in_process/probes.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "golden/check/peers/in_process/protocol.h"

static long (*next_syscall)(long number, ...);

__attribute__((constructor(101))) static void FindSyscall(void) {
  next_syscall = dlsym(RTLD_NEXT, "syscall");
}

// Returns whether any page is new.
static bool FetchMissing(uintptr_t address, size_t size) {
  bool has_fetched = false;
  for (uintptr_t page = address & -kReplayPageSize; page < address + size;
       page += kReplayPageSize) {
    unsigned char residence[2] = {0};  // QEMU 7.2 wants it to end in a NUL.
    if (next_syscall(SYS_mincore, page, kReplayPageSize, residence) == 0) continue;
    if (!FetchPage(page)) break;
    has_fetched = true;
  }
  return has_fetched;
}

static bool FetchFor(long number, const long* arguments) {
  bool has_fetched = false;
  switch (number) {
    case SYS_mincore:
    case SYS_msync:
      return FetchMissing(arguments[0], arguments[1]);
    case SYS_write:
      return FetchMissing(arguments[1], arguments[2]);
    case SYS_rt_sigprocmask:  // With a bad first argument, it only reads the set.
      return arguments[1] != 0 && FetchMissing(arguments[1], arguments[3]);
    case SYS_process_vm_readv:
      for (long i = 0; i < arguments[4]; ++i) {
        const struct iovec* part = (const struct iovec*)arguments[3] + i;
        has_fetched |= FetchMissing((uintptr_t)part->iov_base, part->iov_len);
      }
      return has_fetched;
    default:
      return false;
  }
}

static long Call(long number, const long* arguments) {
  // Only this one can succeed in part.
  if (number == SYS_process_vm_readv) FetchFor(number, arguments);
  while (true) {
    const long result = next_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                                     arguments[4], arguments[5]);
    const int error = errno;
    if (result != -1 || (error != EFAULT && error != ENOMEM)) return result;
    if (FetchFor(number, arguments)) continue;
    errno = error;
    return result;
  }
}

long syscall(long sysno, ...) {
  long arguments[6];
  va_list list;
  va_start(list, sysno);
  for (int i = 0; i < 6; ++i) arguments[i] = va_arg(list, long);
  va_end(list);
  return Call(sysno, arguments);
}

int mincore(void* start, size_t len, unsigned char* vec) {
  return (int)syscall(SYS_mincore, start, len, vec);
}

int msync(void* addr, size_t len, int flags) { return (int)syscall(SYS_msync, addr, len, flags); }

ssize_t write(int fd, const void* buf, size_t n) { return syscall(SYS_write, fd, buf, n); }

ssize_t process_vm_readv(pid_t pid, const struct iovec* lvec, unsigned long liovcnt,
                         const struct iovec* rvec, unsigned long riovcnt, unsigned long flags) {
  return syscall(SYS_process_vm_readv, pid, lvec, liovcnt, rvec, riovcnt, flags);
}
