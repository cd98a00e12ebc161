#include "unwind/engine/walk/chain_loop.h"

#include <algorithm>

namespace truestack {

bool ClosesLoop(std::span<const Frame> frames, const Place& callee, Place& caller) {
  const bool repeats = std::ranges::any_of(frames, [&](const Frame& frame) {
    return frame.module == caller.module && frame.file_offset == caller.file_offset;
  });
  if (!repeats) return false;
  const std::optional<ModuleCode::Callee> called = PlaceCache::CalleeOf(caller);
  if (!called || called->analysis->may_run_elsewhere()) return false;
  return callee.module != caller.module ||
         called->analysis->Find(callee.point.instruction()) == nullptr;
}

}  // namespace truestack
