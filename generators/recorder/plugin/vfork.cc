#include "generators/recorder/plugin/vfork.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "generators/recorder/channel.h"

namespace truestack::qemu {

struct Vfork::Shared {
  // Further up lie frames that the child cannot know of, and then thread-local pointers into a heap
  // that is not shared.
  using Frames = std::array<uint8_t, 2048>;

  // The kernel releases it when the child calls exec or ends.
  pthread_mutex_t held_by_child;
  std::atomic<bool> is_held;
  uint64_t sp;
  Frames before;
  Frames after;
};

void Vfork::Begin(const Machine& machine) {
  void* memory =
      mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return;
  begun_ = static_cast<Shared*>(memory);
  InitializeRobust(begun_->held_by_child);
  begun_->sp = machine.ReadRegister(machine.arch().DwarfRegister(machine.arch().sp).gdb);
  std::ranges::copy(machine.Memory(begun_->sp, sizeof(Shared::Frames)), begun_->before.begin());
  begun_->after = begun_->before;
}

void Vfork::AfterForkInChild() {
  parents_ = std::exchange(begun_, nullptr);
  if (parents_ == nullptr) return;
  pthread_mutex_lock(&parents_->held_by_child);
  parents_->is_held = true;
}

void Vfork::HandBack(const Machine& machine) {
  if (parents_ == nullptr) return;
  std::ranges::copy(machine.Memory(parents_->sp, sizeof(Shared::Frames)), parents_->after.begin());
}

void Vfork::Wait(pid_t child) const {
  while (!begun_->is_held) {
    siginfo_t state = {};
    if (waitid(P_PID, child, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 ||
        state.si_pid != 0)
      return;
    usleep(100);
  }
  if (pthread_mutex_lock(&begun_->held_by_child) == EOWNERDEAD)
    pthread_mutex_consistent(&begun_->held_by_child);
  pthread_mutex_unlock(&begun_->held_by_child);
}

void Vfork::End(Cpu& cpu, int64_t result) {
  if (begun_ == nullptr) return;
  if (result > 0) Wait(static_cast<pid_t>(result));
  // Another thread may have stored to the rest meanwhile.
  for (size_t at = 0; at < sizeof(Shared::Frames); ++at) {
    if (begun_->after[at] != begun_->before[at])
      cpu.WriteMemory(begun_->sp + at, {&begun_->after[at], 1});
  }
  munmap(std::exchange(begun_, nullptr), sizeof(Shared));
}

}  // namespace truestack::qemu
