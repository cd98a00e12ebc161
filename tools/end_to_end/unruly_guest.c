// Does what the first letter of its input says. Each deed is hard on some recorder.
//
// It makes bare system calls, so that it can also run without the C library's start-up, which would
// be thousands of slow steps.
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SAY(text) syscall(SYS_write, STDOUT_FILENO, text, sizeof(text) - 1)

static int ends[2];

static void Sleep(time_t seconds, long nanoseconds) {
  const struct timespec span = {seconds, nanoseconds};
  syscall(SYS_nanosleep, &span, NULL);
}

static int Answer(void* unused) {
  char byte = 0;
  syscall(SYS_read, ends[0], &byte, 1);
  Sleep(0, 50000000);
  // The mappings are then read again.
  syscall(SYS_munmap, unused, 4096);
  SAY("answered\n");
  return 0;
}

static void StartThread(void) {
  static _Alignas(16) char stack[16384];
  syscall(SYS_pipe2, ends, 0);
  clone(Answer, stack + sizeof(stack),
        CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM, NULL);
}

// The new thread blocks in the kernel, and outlives the first.
static void Threads(void) {
  StartThread();
  Sleep(0, 50000000);
  syscall(SYS_write, ends[1], "", 1);
  syscall(SYS_exit, 0);
}

static long Fork(void) { return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0); }

// A child leaves the job, and has a child of its own. None of them heeds a signal.
static void Linger(void) {
  const unsigned long all = ~0UL;
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(all));
  StartThread();
  if (Fork() == 0 && syscall(SYS_setsid) > 0 && Fork() == 0) SAY("ready\n");
  Sleep(60, 0);
}

int main(void) {
  static const char* const kCommand[] = {"/bin/true", NULL};
  char deed = 0;
  syscall(SYS_read, STDIN_FILENO, &deed, 1);
  if (deed == 't') Threads();
  if (deed == 'l') Linger();
  if (deed == 'd' && Fork() == 0) Sleep(60, 0);
  if (deed == 'k') syscall(SYS_kill, syscall(SYS_getpid), SIGKILL);
  if (deed == 'c') syscall(SYS_close_range, 3, 1000, 0);
  if (deed == 'e') syscall(SYS_execve, kCommand[0], kCommand, NULL);
  if (deed == 'r') syscall(SYS_kill, syscall(SYS_getpid), SIGTRAP);
  if (deed == 'b') __builtin_trap();
  if (deed == 'j') ((void (*)(void))(long)(deed - 'b'))();
  return (int)syscall(SYS_exit_group, deed == 'f' ? 3 : 0);
}
