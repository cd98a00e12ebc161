#include "unwind/engine/code/program_entry.h"

namespace truestack {

// Start-up code runs straight through, apart from short loops over the arguments. It ends in a jump
// to the program, a trap, or a call to abort right after the call that should not have returned.
uint64_t EndOfProgramEntry(const CodeReader& code) {
  constexpr int kMaxInstructions = 100;
  const uint64_t entry = code.file().entry();
  CodeAddress at = {entry & code.arch().code_address_mask,
                    code.arch().has_thumb() && (entry & 1) != 0};
  bool has_called = false;
  bool after_call = false;
  for (int count = 0; entry != 0 && count < kMaxInstructions; ++count) {
    const std::optional<DecodedInstruction> instruction = code.Decode(at);
    if (!instruction || instruction->flow == Flow::kReturn) return 0;
    at.address += instruction->size;
    const Flow flow = instruction->flow;
    if (flow == Flow::kIndirectJump || flow == Flow::kTrap || (flow == Flow::kCall && after_call)) {
      return has_called ? at.address : 0;
    }
    after_call = flow == Flow::kCall;
    has_called |= after_call;
  }
  return 0;
}

}  // namespace truestack
