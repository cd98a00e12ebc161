#include "golden/audit/modules/meaning.h"

namespace truestack::audit {

Meaning::Meaning(const CodeReader& code, CodeAddress at)
    : address(at.address),
      instruction(code.Decode(at)),
      effects(instruction ? code.SideEffectsOf(at, *instruction) : SideEffects()) {
  if (!instruction) return;
  const Architecture& arch = code.arch();
  if (arch.signing_after != nullptr)
    signing = arch.signing_after(ByteReader(code.BytesAt(at.address)));
  size = instruction->size;
  is_plain = instruction->flow == Flow::kNext && instruction->targets.empty() &&
             !instruction->literal && instruction->condition >= kAlways &&
             instruction->if_then == 0;

  sets = instruction->clobbered;
  for (const Operation& operation : instruction->operations) {
    const bool pushes =
        operation.kind == Operation::kPushMemory || operation.kind == Operation::kOpenFrame;
    stores |= pushes || operation.kind == Operation::kStore;
    if (operation.kind != Operation::kStore) sets |= Bit(pushes ? arch.sp : operation.reg);
  }
  sets_vectors = effects.overwritten;
  for (int i = 0; i < effects.transfer.count && effects.transfer.is_load; ++i) {
    if (effects.transfer.vectors[i] >= 0) sets_vectors |= Bit(effects.transfer.vectors[i]);
  }
  only_computes = is_plain && effects.is_known && !stores && !signing && sets_vectors == 0 &&
                  effects.transfer.count == 0;
}

}  // namespace truestack::audit
