#include "unwind/io/memory_room.h"

#include <sys/mman.h>

#include <cerrno>
#include <new>

namespace truestack {

bool HasRoomToSpare(uint64_t size) {
  constexpr uint64_t kKeptFree = 512 << 20;
  if (size > SIZE_MAX - kKeptFree) return false;
  void* trial = mmap(nullptr, size + kKeptFree, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (trial == MAP_FAILED) return false;
  munmap(trial, size + kKeptFree);
  return true;
}

void RunOutOfMemory() {
  if (const std::new_handler handler = std::get_new_handler()) handler();
  throw std::bad_alloc();
}

void ExpectNoFailedAllocation() {
  if (errno == ENOMEM) RunOutOfMemory();
}

}  // namespace truestack
