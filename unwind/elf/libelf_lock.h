// libelf and libdw load parts of a file on first use, and are not built to be shared by threads.
// Whatever calls them on a file that other threads may see holds this lock. It is recursive.
#pragma once

#include <mutex>

namespace truestack {

[[nodiscard]] inline std::unique_lock<std::recursive_mutex> LockLibelf() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

}  // namespace truestack
