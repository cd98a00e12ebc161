// A part of a module that the first thread to need it loads.
#pragma once

#include <atomic>
#include <optional>

#include "unwind/elf/libelf_lock.h"

namespace truestack {

// Loading calls libelf, and one part needs another, so a lock for each part could deadlock.
template <typename T>
class LoadedOnce {
 public:
  bool is_loaded() const { return is_loaded_.load(std::memory_order_acquire); }

  template <typename Load>
  const T& Get(Load load) const {
    if (is_loaded()) return *value_;
    const auto lock = LockLibelf();
    if (!value_) value_.emplace(load());
    is_loaded_.store(true, std::memory_order_release);
    return *value_;
  }

 private:
  mutable std::atomic<bool> is_loaded_ = false;
  mutable std::optional<T> value_;
};

}  // namespace truestack
