#include "unwind/engine/code/landing.h"

#include <set>

namespace truestack {

bool MayBeLanding(Callees& callees, CodeAddress at, uint64_t end_of_function) {
  constexpr size_t kMaxInstructions = 1000;
  std::set<uint64_t> seen;
  for (std::vector<uint64_t> pending = {at.address}; !pending.empty();) {
    const uint64_t address = pending.back();
    pending.pop_back();
    if (address >= end_of_function || !seen.insert(address).second) continue;
    const std::optional<DecodedInstruction> instruction = callees.code().Decode({address});
    if (!instruction || seen.size() > kMaxInstructions) return true;
    const Flow flow = instruction->flow;
    if (flow == Flow::kCall) {
      const CallEffect effect = callees.EffectOf(*instruction);
      if (!effect.returns) continue;
      // A debugger's hook is called after the copy.
      if (!effect.is_trivial) return false;
    } else {
      for (const CodeAddress& target : instruction->targets) pending.push_back(target.address);
    }
    if (flow == Flow::kNext || flow == Flow::kBranch || flow == Flow::kCall)
      pending.push_back(address + instruction->size);
  }
  return true;
}

}  // namespace truestack
