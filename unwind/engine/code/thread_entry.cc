#include "unwind/engine/code/thread_entry.h"

namespace truestack {
namespace {

// The first instruction that can move control, among the next `count`.
std::optional<DecodedInstruction> NextTransfer(const CodeReader& code, CodeAddress at, int count) {
  for (; count > 0; --count) {
    std::optional<DecodedInstruction> instruction = code.Decode(at);
    if (!instruction || instruction->flow != Flow::kNext) return instruction;
    at.address += instruction->size;
  }
  return std::nullopt;
}

}  // namespace

bool FollowsClone(const CodeReader& code, CodeAddress at) {
  const uint64_t size = at.thumb ? 2 : 4;
  const auto is_syscall = [&](uint64_t back) {
    const std::optional<DecodedInstruction> instruction =
        code.Decode({at.address - back, at.thumb});
    return instruction && instruction->is_syscall;
  };
  if (!is_syscall(size) && !is_syscall(2 * size)) return false;
  const std::optional<DecodedInstruction> branch = NextTransfer(code, at, 2);
  if (!branch || branch->flow == Flow::kCall || branch->targets.size() != 1) return false;
  const std::optional<DecodedInstruction> call = NextTransfer(code, branch->targets[0], 8);
  return call && call->flow == Flow::kCall && call->targets.empty();
}

}  // namespace truestack
