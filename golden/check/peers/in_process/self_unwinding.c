// Usage: self_unwinding INTERFACE LIBRARY OUTPUT
// A timer interrupts it at whatever instruction, and it unwinds itself from the handler. For each
// such stack it writes the return address of Mark, whether the unwinder crashed, and its frames.
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "golden/check/peers/in_process/known_unwinders.c"  // NOLINT(bugprone-suspicious-include)

enum { kStacks = 64, kCapacity = 200 };

static struct LoadedUnwinder unwinder;
static uintptr_t addresses[kCapacity];
static struct truestack_stack stack;
static sigjmp_buf after_crash;
static volatile int taken;
static int output;

static void OnCrash(int signal) { siglongjmp(after_crash, signal); }

__attribute__((noipa)) static void Print(void* call, int has_crashed) {
  char line[20 * (kCapacity + 2)];
  int size = sprintf(line, "%lx %d", (unsigned long)call, has_crashed);
  for (size_t i = 0; i < stack.size; ++i)
    size += sprintf(line + size, " %lx", (unsigned long)addresses[i]);
  line[size++] = '\n';
  if (write(output, line, size) != size) _exit(1);
}

__attribute__((noipa)) void Mark(void) {
  stack = (struct truestack_stack){.addresses = addresses, .capacity = kCapacity};
  const int signal = sigsetjmp(after_crash, 1);
  if (signal == 0) unwinder.unwind(NULL, &stack);
  Print(__builtin_return_address(0), signal != 0);
  ++taken;
}

// It counts CPU time, so the program gets on between two signals however busy the machine is.
static void StartTimer(void) {
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 700 + 37 * taken}}, NULL);
}

// Each call is a site of its own, and so has its own samples.
#define ONE(number)                     \
  if (next == (number)) {               \
    Mark();                             \
    __asm__ volatile("" ::"i"(number)); \
  }
#define FOUR(first) ONE(first) ONE((first) + 1) ONE((first) + 2) ONE((first) + 3)
#define SIXTEEN(first) FOUR(first) FOUR((first) + 4) FOUR((first) + 8) FOUR((first) + 12)

static void OnTimer(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info, (void)context;
  const int next = taken;
  SIXTEEN(0) SIXTEEN(16) SIXTEEN(32) SIXTEEN(48) StartTimer();
}

// On armv7 the C library has few tables, so only this gives stacks that differ.
__attribute__((noipa)) static int Wander(int depth) {  // NOLINT(misc-no-recursion)
  volatile int sum = 0;
  for (int i = 0; i < 20; ++i) sum += i;
  return depth == 0 ? 0 : Wander(depth - 1) * sum + 1;
}

static int Compare(const void* a, const void* b) {
  Wander(8);
  char text[32];
  snprintf(text, sizeof(text), "%d.5", *(const int*)a);
  return strtod(text, NULL) < *(const int*)b ? -1 : 1;
}

int main(int argc, char** argv) {
  if (argc != 4 || (unwinder = LoadUnwinder(argv[1], argv[2])).unwind == NULL) return 2;
  output = creat(argv[3], 0600);
  static char handlers_stack[1 << 18];
  sigaltstack(&(stack_t){.ss_sp = handlers_stack, .ss_size = sizeof(handlers_stack)}, NULL);
  sigaction(SIGPROF,
            &(struct sigaction){.sa_sigaction = OnTimer, .sa_flags = SA_SIGINFO | SA_ONSTACK},
            NULL);
  signal(SIGSEGV, OnCrash);
  for (int round = 0; taken < kStacks; ++round) {
    // The first round mostly waits for its samples to be taken.
    if (round == 1) StartTimer();
    int numbers[16];
    for (int i = 0; i < 16; ++i) numbers[i] = i * 7919 % 101;
    qsort(numbers, 16, sizeof(int), Compare);
  }
  _exit(0);
}
