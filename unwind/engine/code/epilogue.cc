#include "unwind/engine/code/epilogue.h"

#include "unwind/engine/code/abstract_state.h"
#include "unwind/engine/code/arm_state.h"

namespace truestack {

bool FollowsEpilogue(const CodeReader& code, CodeAddress at) {
  constexpr uint64_t kReach = 16;
  const Architecture& arch = code.arch();
  const uint64_t step = at.thumb ? 2 : arch.instruction_alignment;
  for (uint64_t back = step; arch.has_lr() && back <= kReach; back += step) {
    if (at.thumb && IsMidInstruction(code, at.address - back)) continue;
    AbstractState state(arch);
    CodeAddress next = {at.address - back, at.thumb};
    for (std::optional<DecodedInstruction> instruction;
         next.address < at.address && (instruction = code.Decode(next)) &&
         instruction->flow == Flow::kNext && instruction->condition == kAlways;
         next.address += instruction->size) {
      state.Execute(*instruction);
    }
    const Value sp = state[arch.sp];
    // An APCS epilogue loads SP together with LR.
    const bool released =
        sp.loaded ? state[arch.lr].loaded : sp.IsOffsetFrom(arch.sp) && sp.offset > 0;
    if (next == at && released) return true;
  }
  return false;
}

}  // namespace truestack
