// Repeats itself for long enough to be run in blocks, and meanwhile faults in the middle of one,
// reaches old code from a new caller, and forks.
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPAQUE __attribute__((noinline, noipa))

static volatile int sink[4];
static volatile int* page;
static sigjmp_buf landing;
static int faults;

OPAQUE static void Leaf(int number) { sink[number % 3 == 0] = number; }

OPAQUE static void Store(volatile int* place, int number) {
  sink[0] = number;
  *place = number;
  sink[1] = number;
  sink[2] = number;
  Leaf(number);
  sink[3] = number;
}

// It tries the store again, or gives it up, by turns.
static void OnFault(int signal) {
  (void)signal;
  mprotect((void*)page, 1, PROT_READ | PROT_WRITE);
  if (++faults % 2 == 0) siglongjmp(landing, 1);
}

// Only the last store faults. The others have been in the same code.
OPAQUE static void Repeat(int rounds) {
  mprotect((void*)page, 1, PROT_NONE);
  volatile int* const places[] = {sink, page};
  for (int number = rounds; number >= 0; --number) Store(places[number == 0], number);
}

int main(void) {
  page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const struct sigaction action = {.sa_handler = OnFault};
  if (sigaction(SIGSEGV, &action, NULL) != 0) return 1;
  sigsetjmp(landing, 1);
  while (faults < 6) Repeat(4000);
  for (int number = 0; number < 6000; ++number) {
    Leaf(number);
    if (number == 5000) Store(sink, number);
  }
  if (fork() == 0) {
    Repeat(4000);
    _exit(0);
  }
  int status = 1;
  wait(&status);
  Repeat(4000);
  return status;
}
