#include "unwind/engine/walk/candidates.h"

#include "unwind/engine/walk/apply_rule.h"

namespace truestack {

const Rule& ChooseCandidate(const Rule& ambiguous, PlaceCache& places, const AddressSpace& space,
                            const Architecture& arch, const StackDump& dump,
                            const Registers& registers) {
  const Rule* left = nullptr;
  std::pair<uint64_t, uint64_t> result;
  for (const Rule& candidate : *ambiguous.candidates) {
    Registers caller = registers;
    // One that runs out of stack bytes or registers may still be the true one.
    const std::optional<Stop> stop = ApplyRule(candidate, arch, dump, caller);
    if (stop ? stop == Stop::kNoProgress
             : !places.Find(space, arch, caller[arch.pc], true).may_be_return_address)
      continue;
    const std::pair found(caller[arch.pc], caller[arch.sp]);
    if (left != nullptr && (stop || found != result)) return ambiguous;
    left = &candidate;
    result = found;
  }
  return left == nullptr ? ambiguous : *left;
}

}  // namespace truestack
