// Spends its time in known stacks, in two processes of two threads each:
//   main > shop::Work > shop::Grind<int> > (inlined) shop::Mix
//   main > shop::Interrupt > raise ... > shop::Handle > shop::Grind<int>
//   shop::Thread > shop::Work > shop::Grind<int>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

namespace shop {

volatile unsigned sink;

[[gnu::always_inline]] inline void Mix(int rounds) {
  for (int round = 0; round < rounds; ++round) sink = sink * 1664525 + 1;
}

template <typename Count>
[[gnu::noinline]] void Grind(Count rounds) {
  Mix(rounds);
}

// Each caller stores afterwards, so that its call is no tail call.
[[gnu::noinline]] void Work() {
  Grind(20'000'000);
  sink = 0;
}

void Handle(int number) {
  Grind(2'000'000 * number);
  sink = 1;
}

[[gnu::noinline]] void Interrupt() {
  signal(SIGUSR1, Handle);
  raise(SIGUSR1);
  sink = 2;
}

void* Thread(void*) {
  Work();
  return nullptr;
}

}  // namespace shop

int main() {
  const pid_t child = fork();
  pthread_t thread;
  if (pthread_create(&thread, nullptr, shop::Thread, nullptr) != 0) return 1;
  shop::Work();
  shop::Interrupt();
  pthread_join(thread, nullptr);
  if (child > 0) waitpid(child, nullptr, 0);
  return 0;
}
