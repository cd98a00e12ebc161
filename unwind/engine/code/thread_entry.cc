#include "unwind/engine/code/thread_entry.h"

namespace truestack {
namespace {

// Whether the code leaves the parent's frame behind, by clearing the frame pointer or taking its
// arguments off the new stack, and then calls through a pointer.
bool StartsThread(const CodeReader& code, CodeAddress at) {
  constexpr int kMaxInstructions = 8;
  bool leaves_frame = false;
  for (int count = 0; count < kMaxInstructions; ++count) {
    const std::optional<DecodedInstruction> instruction = code.Decode(at);
    if (!instruction) break;
    if (instruction->flow != Flow::kNext)
      return leaves_frame && instruction->flow == Flow::kCall && instruction->targets.empty();
    for (const Operation& operation : instruction->operations) {
      leaves_frame |= operation.kind == Operation::kConstant
                          ? operation.reg == code.arch().fp && operation.offset == 0
                          : operation.kind == Operation::kAdd && operation.reg == code.arch().sp;
      leaves_frame |= count == 0 && operation.kind == Operation::kLoad &&
                      operation.base == code.arch().sp && operation.offset == 0;
    }
    at.address += instruction->size;
  }
  return false;
}

// The system call, perhaps a test of its result, and the child's branch.
bool IsCloneUpTo(const CodeReader& code, CodeAddress at, uint64_t address) {
  std::optional<DecodedInstruction> instruction = code.Decode(at);
  if (!instruction || !instruction->is_syscall) return false;
  for (int count = 0; count < 2; ++count) {
    at.address += instruction->size;
    instruction = code.Decode(at);
    if (!instruction || instruction->clobbered != 0 || !instruction->operations.empty())
      return false;
    if (instruction->flow == Flow::kNext) continue;
    if (instruction->flow == Flow::kCall || instruction->targets.size() != 1) return false;
    if (StartsThread(code, instruction->targets[0])) return address <= at.address;
    if (instruction->flow != Flow::kBranch) return false;
  }
  return false;
}

}  // namespace

bool FollowsClone(const CodeReader& code, CodeAddress at) {
  const uint64_t size = at.thumb ? 2 : 4;
  return IsCloneUpTo(code, {at.address - size, at.thumb}, at.address) ||
         IsCloneUpTo(code, {at.address - 2 * size, at.thumb}, at.address);
}

}  // namespace truestack
