#include "golden/grade/peer_stack.h"

namespace truestack {
namespace {

bool IsSignalFrame(const TrueStack& truth, size_t depth, uint64_t address) {
  return depth < truth.frames.size() && truth.frames[depth].address == address &&
         truth.frames[depth].kind != TrueFrameKind::kReturn;
}

}  // namespace

void ResolvePeerStack(const PeerStack& answer, const Task& task, const TrueStack& truth,
                      Stack& stack) {
  const uint64_t mask =
      task.arch == nullptr ? UINT64_MAX : task.arch->code_address_mask & task.arch->word_mask();
  stack.frames.clear();
  stack.stop = answer.claims_complete ? Stop::kOutermost : Stop::kNoRule;
  for (const uint64_t given : answer.addresses) {
    const size_t depth = stack.frames.size();
    const bool is_return = depth > 0 && !IsSignalFrame(truth, depth, given & mask);
    const uint64_t address = given + (is_return && answer.minus_one ? 1 : 0);
    if (given == 0 || (address & mask) == 0) continue;
    Frame frame = {.address = address & mask,
                   .method = depth == 0 ? Method::kSample : Method::kCfi,
                   .is_return_address = is_return};
    if (const Mapping* mapping = task.user.Find(frame.address - (is_return ? 1 : 0))) {
      frame.module = mapping->module;
      frame.file_offset = mapping->OffsetOf(frame.address);
    }
    stack.frames.push_back(frame);
  }
}

}  // namespace truestack
