#include "unwind/engine/code/frameless_path.h"

namespace truestack {
namespace {

// Each address pays for the way to it, whereas an analysis serves a whole function.
constexpr uint64_t kMaxDistance = 256;

bool TouchesStack(const DecodedInstruction& instruction, int sp) {
  return instruction.flow == Flow::kCall || instruction.Sets(sp) ||
         std::ranges::any_of(instruction.operations, [&](const Operation& operation) {
           return operation.kind == Operation::kPushMemory ||
                  (operation.base == sp && operation.kind != Operation::kLoad);
         });
}

}  // namespace

bool IsSurelyFrameless(const CodeReader& code, uint64_t entry, uint64_t address) {
  constexpr uint8_t kReturn = 0xc3;
  if (ByteReader(code.file().BytesAt(address)).U8() == kReturn) return true;
  if (address - entry > kMaxDistance) return false;
  for (uint64_t at = entry; at != address;) {
    const std::optional<DecodedInstruction> instruction = code.Decode({at});
    if (!instruction || TouchesStack(*instruction, code.arch().sp)) return false;
    // Whatever a branch leaps over is of no account.
    const uint64_t target = instruction->targets.empty() ? 0 : instruction->targets[0].address;
    if (target > at && target <= address) {
      at = target;
    } else if (instruction->flow == Flow::kNext || instruction->flow == Flow::kBranch) {
      at += instruction->size;
    } else {
      return false;
    }
    if (at > address) return false;
  }
  return true;
}

}  // namespace truestack
