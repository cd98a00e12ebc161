// Usage: runner INTERFACE LIBRARY
// Stands in for a sampled process, and calls an unwinder there as a profiler would.
//
// It forks for each set of mapped files, and again after a crash, which may have left a lock held.
// The child takes a real signal with the sample's registers. It gets the pages of the stack with
// the sample, and asks for any other when the unwinder touches it.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "golden/check/peers/in_process/known_unwinders.h"
#include "golden/check/peers/in_process/mapped_files.h"
#include "golden/check/peers/in_process/probes.h"
#include "golden/check/peers/in_process/protocol.h"
#include "golden/check/peers/in_process/trampoline_table.h"

enum { kHasAnswered = 42 };  // A child's exit status.

static struct LoadedUnwinder unwinder;
static int requests;
static int answers;
static uint64_t request[(kMostPagesInMessage + 16) * (kReplayPageSize / 8 + 3)];
static uintptr_t addresses[kMostReplayedFrames];
static struct truestack_stack stack;
static uintptr_t trampoline;
static pid_t self;
static volatile sig_atomic_t is_unwinding;

static void Write(const void* bytes, size_t size) {
  for (const char* at = bytes; size > 0;) {
    const ssize_t done = write(answers, at, size);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) _exit(0);
    at += done;
    size -= done;
  }
}

// Returns its kind. Nothing follows a request until it is answered, so one read mostly does.
static uint64_t Receive(uint64_t* body, size_t room, size_t* size) {
  uint64_t head[2] = {0, 0};
  for (size_t got = 0; got < sizeof(head) + head[1];) {
    const size_t of_head = got < sizeof(head) ? got : sizeof(head);
    if (of_head == sizeof(head) && head[1] > room) _exit(2);
    const struct iovec parts[] = {{(char*)head + of_head, sizeof(head) - of_head},
                                  {(char*)body + (got - of_head), room - (got - of_head)}};
    const ssize_t done = readv(requests, parts, 2);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) _exit(0);
    got += done;
  }
  *size = head[1];
  return head[0];
}

static void SendReady(const char* obstacle) {
  const uint64_t head[2] = {kReady, strlen(obstacle)};
  Write(head, sizeof(head));
  Write(obstacle, head[1]);
}

static void Send(enum RunnerAnswer kind, uint64_t detail, uint64_t address) {
  static uint64_t answer[4 + kMostReplayedFrames];
  size_t size = 4;
  for (size_t i = 0; kind != kWantsPage && i < stack.size && i < stack.capacity; ++i) {
    // Some unwinders take a little off a return address, or the Thumb bit.
    if (!IsRunnersCode(addresses[i]) && trampoline - addresses[i] > 4)
      answer[size++] = addresses[i];
  }
  memcpy(answer, (uint64_t[]){kind, 8 * (size - 2), detail, address}, 4 * sizeof(uint64_t));
  Write(answer, 8 * size);
}

__attribute__((noreturn)) static void EndWith(enum RunnerAnswer kind, int detail,
                                              uintptr_t address) {
  Send(kind, detail, address);
  _exit(kHasAnswered);
}

static void MapPage(uintptr_t address) {
  if (!MapAt(address, kReplayPageSize, PROT_READ | PROT_WRITE, -1, 0))
    EndWith(kRunnerIsInTheWay, 0, address);
}

bool FetchPage(uintptr_t address) {
  static uint64_t page[kReplayPageSize / 8];
  size_t size = 0;
  if (!is_unwinding) return false;
  Send(kWantsPage, 0, address);
  if (Receive(page, sizeof(page), &size) != kGivePage || size == 0) return false;
  MapPage(address);
  memcpy((void*)address, page, sizeof(page));
  return true;
}

#ifdef __arm__
// On Arm an unwinder calls each frame's personality routine, which is the sampled process's code.
// For a backtrace, they all do this.
static int PassFrame(int state, void* exception, void* frame) {
  enum { kContinue = 8, kFailure = 9 };
  (void)state;
  int (*unwind_frame)(void*, void*) = dlsym(unwinder.library, "__gnu_unwind_frame");
  return unwind_frame != NULL && unwind_frame(exception, frame) == 0 ? kContinue : kFailure;
}

static bool StandInForPersonality(mcontext_t* registers, uintptr_t address) {
  enum { kThumbState = 0x20 };
  if (registers->arm_pc != address || !IsRunnersCode(registers->arm_lr)) return false;
  registers->arm_pc = (uintptr_t)PassFrame & -2;
  registers->arm_cpsr &= ~kThumbState;
  if ((uintptr_t)PassFrame & 1) registers->arm_cpsr |= kThumbState;
  return true;
}
#endif

static void OnFault(int signal, siginfo_t* info, void* context) {
  const uintptr_t address = (uintptr_t)info->si_addr;
  const int error = errno;
  if (signal == SIGSEGV && info->si_code == SEGV_MAPERR && FetchPage(address & -kReplayPageSize)) {
    errno = error;
    return;
  }
#ifdef __arm__
  if (info->si_code == SEGV_ACCERR &&
      StandInForPersonality(&((ucontext_t*)context)->uc_mcontext, address))
    return;
#endif
  (void)context;
  EndWith(kCrashedBySignal, signal, info->si_code > 0 ? address : 0);
}

static void OnTimeLimit(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info, (void)context;
  if (is_unwinding) EndWith(kTimedOut, 0, 0);
}

// Brings the memory up to date, and gives `words` the sample's registers.
static void ReceiveSample(uintptr_t* words) {
  size_t size = 0;
  if (Receive(request, sizeof(request), &size) != kUnwindSample) {
    SendReady("");
    _exit(kHasAnswered);
  }
  stack =
      (struct truestack_stack){.pc = request[0], .addresses = addresses, .capacity = request[1]};
  const struct itimerval limit = {.it_value = {request[2] / 1000000, request[2] % 1000000}};
  if (request[2] != 0) setitimer(ITIMER_REAL, &limit, NULL);
  const uint64_t* field = &request[3];
  for (uint64_t count = *field++; count > 0; --count, field += 3) words[field[0]] = field[1];
  for (uint64_t count = *field++; count > 0; --count)
    munmap((void*)(uintptr_t)*field++, kReplayPageSize);
  for (uint64_t count = *field++; count > 0; --count, field += 3 + field[2] / 8) {
    if (field[1] == 0) MapPage(field[0]);
    memcpy((void*)(uintptr_t)field[0], field + 3, field[2]);
  }
}

// It returns to the next sample's instruction, with another signal waiting. That interrupts the
// instruction before it runs, and its frame is the kernel's own work.
static void OnSample(int signal, siginfo_t* info, void* context) {
  (void)info;
  uintptr_t* words = (uintptr_t*)&((ucontext_t*)context)->uc_mcontext;
  if (stack.addresses != NULL) {
    if (trampoline == 0) {
      trampoline = (uintptr_t)__builtin_return_address(0);
      DescribeTrampoline(trampoline, &request[3], words);
    }
    is_unwinding = 1;
    unwinder.unwind(context, &stack);
    is_unwinding = 0;
    Send(kUnwound, stack.end, 0);
  }
  ReceiveSample(words);
  kill(self, signal);
}

// An unwinder that blocks signals must still get its pages, and its time limit.
int sigprocmask(int how, const sigset_t* set, sigset_t* oset) {
  (void)how, (void)set;
  return oset == NULL ? 0 : sigemptyset(oset);
}

int pthread_sigmask(int how, const sigset_t* newmask, sigset_t* oldmask) {
  return sigprocmask(how, newmask, oldmask);
}

static void Handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action = {.sa_sigaction = handler,
                             .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
  sigaddset(&action.sa_mask, SIGUSR2);
  sigaction(signal, &action, NULL);
}

static void InstallHandlers(void) {
  static char handlers_stack[4 << 20];
  sigaltstack(&(stack_t){.ss_sp = handlers_stack, .ss_size = sizeof(handlers_stack)}, NULL);
  Handle(SIGUSR2, OnSample);
  Handle(SIGALRM, OnTimeLimit);
  static const int kFaults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP};
  for (size_t i = 0; i < sizeof(kFaults) / sizeof(kFaults[0]); ++i) Handle(kFaults[i], OnFault);
}

__attribute__((noreturn)) static void BecomeProcess(size_t size) {
  InstallHandlers();
  for (const uint64_t* field = request; field < request + size / 8; field += 3 + field[2] / 8) {
    const uintptr_t taken = MapFile((const char*)&field[3], field[0]);
    if (taken != 0) EndWith(kRunnerIsInTheWay, 0, taken);
    if (field[1] != 0) RegisterTable(field[1]);
  }
  SendReady("");
  self = getpid();
  kill(self, SIGUSR2);
  _exit(2);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  // The unwinder may print.
  requests = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 100);
  answers = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 100);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  unwinder = LoadUnwinder(argv[1], argv[2]);
  SendReady(unwinder.unwind == NULL ? dlerror() : "");
  ReleaseFreeRange();
  for (size_t size = 0; unwinder.unwind != NULL;) {
    if (Receive(request, sizeof(request), &size) != kStartProcess) return 2;
    const pid_t child = fork();
    if (child == 0) BecomeProcess(size);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child) return 2;
    if (WIFSIGNALED(status)) {
      Send(kCrashedBySignal, WTERMSIG(status), 0);
    } else if (WEXITSTATUS(status) != kHasAnswered) {
      Send(kExited, WEXITSTATUS(status), 0);
    }
  }
  return 0;
}
