// Does what its first argument says, and prints what it sees, for comparing with a native run.
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int Report(char** argv) {
  for (char** word = argv; *word != NULL; ++word) printf("argument %s\n", *word);
  for (char** word = environ; *word != NULL; ++word) printf("variable %s\n", *word);
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  for (int number = 1; number < 32; ++number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    if (action.sa_handler == SIG_IGN) printf("ignores %d\n", number);
    if (sigismember(&blocked, number)) printf("blocks %d\n", number);
  }
  for (int fd = 0; fd < 64; ++fd) {
    if (fcntl(fd, F_GETFD) >= 0) printf("descriptor %d\n", fd);
  }
  return 7;
}

static int RunAs(char* path, char** arguments) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, SIGUSR2);
  sigprocmask(SIG_BLOCK, &one, NULL);
  dup3(STDIN_FILENO, 20, 0);
  dup3(STDIN_FILENO, 21, O_CLOEXEC);
  return execv(path, arguments);
}

static int RunFromMemory(char* path, char** arguments) {
  const int copy = memfd_create("copy", MFD_CLOEXEC);
  sendfile(copy, open(path, O_RDONLY | O_CLOEXEC), NULL, 1 << 30);
  return fexecve(copy, arguments, environ);
}

__attribute__((noinline)) static int ErrorInVforkedChild(char** arguments) {
  volatile int error = 0;
  if (vfork() == 0) {
    execv(*arguments, arguments);
    error = errno;
    _exit(1);
  }
  return error;
}

static int Fail(char** paths) {
  for (; *paths != NULL; ++paths) {
    char* arguments[] = {*paths, NULL};
    pid_t child = 0;
    execv(*paths, arguments);
    printf("%s: %d", *paths, errno);
    syscall(SYS_execveat, AT_FDCWD, *paths, arguments, environ, 0);
    printf(" %d %d", errno, posix_spawn(&child, *paths, NULL, NULL, arguments, environ));
    printf(" %d\n", ErrorInVforkedChild(arguments));
  }
  return 0;
}

// The kernel refuses it only after truestack has agreed to it.
static int RunWithOverlongArgument(char* path) {
  static char argument[200000];
  memset(argument, 'x', sizeof(argument) - 1);
  execv(path, (char*[]){path, argument, NULL});
  return printf("%d\n", errno) < 0;
}

static void Ignore(int number) { (void)number; }

// Signals keep coming while each child calls exec.
static int RunInAHurry(char* path) {
  int status = 0;
  for (int round = 0; round < 10 && status == 0; ++round) {
    sigaction(SIGWINCH, &(struct sigaction){.sa_handler = Ignore}, NULL);
    const pid_t child = fork();
    if (child == 0) _exit(execv(path, (char*[]){path, "nothing", NULL}));
    while (waitpid(child, &status, WNOHANG) == 0) {
      kill(child, SIGWINCH);
      usleep(50);
    }
  }
  return status != 0;
}

static void RaiseAgain(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

static int KillAChild(void) {
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  usleep(20000);
  kill(child, SIGILL);
  return wait(NULL) != child;
}

static void* Pause(void* unused) {
  pause();
  return unused;
}

static int StartThreadsAcrossFork(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, Pause, NULL);
  if (fork() == 0) _exit(pthread_create(&thread, NULL, Pause, NULL));
  int status = 1;
  return wait(&status) < 0 || status != 0;
}

static volatile int handled;

static void Handle(int number) {
  // The compiler takes the alignment on trust, unless it cannot see where the address goes.
  _Alignas(16) void* frames[16];
  volatile uintptr_t address = (uintptr_t)frames;
  if (address % 16 == 0 && backtrace(frames, 16) > 1) handled += number;
}

static void HandleWithInfo(int number, siginfo_t* info, void* context) {
  if (info->si_signo == number && context != NULL) Handle(number);
  __asm__ volatile("");
}

// The second signal comes before the first one's handler has begun.
static int TakeSignals(void) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = Handle}, NULL);
  sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = HandleWithInfo, .sa_flags = SA_SIGINFO},
            NULL);
  sigset_t all;
  sigfillset(&all);
  raise(SIGUSR1);
  raise(SIGUSR2);
  sigprocmask(SIG_BLOCK, &all, NULL);
  raise(SIGUSR1);
  raise(SIGUSR2);
  sigprocmask(SIG_UNBLOCK, &all, NULL);
  return handled == 2 * (SIGUSR1 + SIGUSR2) ? 0 : 1;
}

// No instruction on x86 or Arm.
void Lacking(void);
__asm__(".text\n.balign 8\nLacking: .fill 8, 1, 0xff");

int main(int argc, char** argv) {
  const char* deed = argc > 1 ? argv[1] : "";
  if (strcmp(deed, "run") == 0) return RunAs(argv[2], argv + 3);
  if (strcmp(deed, "memory") == 0) return RunFromMemory(argv[2], argv + 3);
  if (strcmp(deed, "fail") == 0) return Fail(argv + 2);
  if (strcmp(deed, "signals") == 0) return TakeSignals();
  if (strcmp(deed, "overlong") == 0) return RunWithOverlongArgument(argv[2]);
  if (strcmp(deed, "hurried") == 0) return RunInAHurry(argv[2]);
  if (strcmp(deed, "threads") == 0) return StartThreadsAcrossFork();
  if (strcmp(deed, "kill") == 0) return KillAChild();
  if (strcmp(deed, "lacking") == 0 && argc > 2) signal(SIGILL, RaiseAgain);
  if (strcmp(deed, "lacking") == 0) Lacking();
  if (strcmp(deed, "raise") == 0) raise(SIGILL);
  if (strcmp(deed, "trap") == 0) __builtin_trap();
  return strcmp(deed, "nothing") == 0 ? 0 : Report(argv);
}
