#include "unwind/engine/code/epilogue.h"

#include "unwind/engine/code/abstract_state.h"
#include "unwind/engine/code/arm_state.h"

namespace truestack {
namespace {

// Decoding from the middle of an instruction falls into step well within the run-up.
bool StartsInstruction(const CodeReader& code, CodeAddress at) {
  constexpr uint64_t kRunUp = 32;
  if (at.thumb) return !IsMidInstruction(code, at.address);
  if (code.arch().instruction_alignment == 4) return true;
  uint64_t address = at.address - std::min(at.address, kRunUp);
  while (address < at.address) {
    const std::optional<DecodedInstruction> instruction = code.Decode({address});
    address += instruction ? instruction->size : code.arch().instruction_alignment;
  }
  return address == at.address;
}

}  // namespace

bool FollowsEpilogue(const CodeReader& code, CodeAddress at) {
  constexpr uint64_t kReach = 16;
  const Architecture& arch = code.arch();
  const uint64_t step = at.thumb ? 2 : arch.instruction_alignment;
  for (uint64_t back = step; arch.has_lr() && back <= kReach; back += step) {
    if (!StartsInstruction(code, {at.address - back, at.thumb})) continue;
    AbstractState state(arch);
    CodeAddress next = {at.address - back, at.thumb};
    std::optional<DecodedInstruction> instruction;
    for (; next.address < at.address && (instruction = code.Decode(next)) &&
           instruction->flow == Flow::kNext && instruction->condition == kAlways;
         next.address += instruction->size) {
      state.Execute(*instruction);
    }
    // A decoder may take the two instructions of a far jump as one.
    const bool arrives =
        next == at || (instruction && instruction->size == 8 && next.address + 4 == at.address);
    const Value sp = state[arch.sp];
    // An APCS epilogue loads SP together with LR.
    const bool released =
        sp.loaded ? state[arch.lr].loaded : sp.IsOffsetFrom(arch.sp) && sp.offset > 0;
    if (arrives && released) return true;
  }
  return false;
}

}  // namespace truestack
