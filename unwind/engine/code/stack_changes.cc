#include "unwind/engine/code/stack_changes.h"

#include <algorithm>

namespace truestack {
namespace {

// Instructions that follow each other, up to and including the first that goes elsewhere.
struct StraightRun {
  CodeAddress end;
  DecodedInstruction last;
  AbstractState state;  // After them all.
  bool stores = false;
};

std::optional<StraightRun> RunFrom(const CodeReader& code, CodeAddress at, int most) {
  StraightRun run = {at, {}, AbstractState(code.arch())};
  for (int count = 0; count < most; ++count) {
    std::optional<DecodedInstruction> next = code.Decode(run.end);
    if (!next) break;
    run.end.address += next->size;
    run.state.Execute(*next);
    run.stores |= std::ranges::any_of(next->operations, [](const Operation& operation) {
      return operation.kind == Operation::kStore || operation.kind == Operation::kPushMemory;
    });
    run.last = *std::move(next);
    if (run.last.flow != Flow::kNext || run.last.is_syscall) return run;
  }
  return std::nullopt;
}

// Old Arm processors have no instruction for it, and call a jump.
bool CallsThroughPointer(const CodeReader& code, const DecodedInstruction& call) {
  if (call.flow != Flow::kCall) return false;
  if (call.targets.empty()) return true;
  const std::optional<DecodedInstruction> stub = code.Decode(call.targets[0]);
  return stub && stub->flow == Flow::kIndirectJump && !code.IsInPlt(call.targets[0].address);
}

// Where the child's code ends, which is after it has exited. 0 unless these are the two ways on.
uint64_t EndOfChild(const CodeReader& code, CodeAddress parent, CodeAddress child) {
  constexpr int kMost = 8;
  const Architecture& arch = code.arch();
  const std::optional<StraightRun> start = RunFrom(code, child, kMost);
  if (!start || start->stores || !CallsThroughPointer(code, start->last)) return 0;
  const std::optional<StraightRun> exit = RunFrom(code, start->end, kMost);
  const std::optional<StraightRun> back = RunFrom(code, parent, kMost);
  if (!exit || !exit->last.is_syscall || !back || back->last.flow != Flow::kReturn) return 0;
  // The call overwrites the LR that the parent returns through. Without LR, the child marks its
  // frame as the outermost.
  const Value fp = start->state[arch.fp];
  const bool cannot_return = arch.has_lr() ? back->state[arch.pc] == Value::Initial(arch.lr)
                                           : !fp.known() || fp == Value{.base = Value::kZero};
  return cannot_return ? exit->end.address : 0;
}

CloneRole RoleAfterSyscall(const CodeReader& code, CodeAddress after, uint64_t address) {
  const std::optional<StraightRun> test = RunFrom(code, after, 2);
  if (!test || test->last.targets.size() != 1 || test->last.flow == Flow::kCall)
    return CloneRole::kNone;
  const CodeAddress taken = test->last.targets[0];
  for (const auto& [parent, child] : {std::pair(taken, test->end), std::pair(test->end, taken)}) {
    const uint64_t end = EndOfChild(code, parent, child);
    if (end != 0 && address < test->end.address) return CloneRole::kShared;
    if (address >= child.address && address < end) return CloneRole::kChild;
  }
  return CloneRole::kNone;
}

class ContextSearch {
 public:
  explicit ContextSearch(const CodeReader& code) : code_(code), arch_(code.arch()) {}

  bool From(Position at, const AbstractState& state, bool has_set_mask) {
    if (--steps_left_ < 0) return false;
    const std::optional<DecodedInstruction> next = code_.Decode(at.at);
    const auto saves_lr = [&](const Operation& operation) {
      return operation.kind == Operation::kStore && operation.reg == arch_.lr;
    };
    // Once it has set the mask, aarch64's makes a frame to turn SME off.
    const bool may_make_frame = has_set_mask && has_made_syscall_;
    if (!next || (!may_make_frame && std::ranges::any_of(next->operations, saves_lr))) return false;
    has_made_syscall_ |= next->is_syscall;
    bool found = false;
    ForEachSuccessor(*next, at, state, [&](Edge edge, Position to, const AbstractState& after) {
      if (found || edge == Edge::kReturn || edge == Edge::kIndirect) return;
      const Value sp = after[arch_.sp];
      if (after.HasFrame() && !(may_make_frame && sp.IsOffsetFrom(arch_.sp))) {
        const bool is_foreign =
            sp.loaded ? sp.base != arch_.sp && sp.base != arch_.fp : !sp.known();
        found = has_set_mask && is_foreign && after[arch_.lr] != Value::Initial(arch_.lr);
      } else if (edge == Edge::kCall) {
        AbstractState returned = after;
        returned.ReturnFromCall(arch_.callee_saved);
        found = (!has_set_mask || after.HasFrame()) && From(to, returned, true);
      } else if (edge == Edge::kNext || to.at > at.at || !has_gone_back_) {
        // One jump back may be the one into setcontext. Any more are loops.
        has_gone_back_ |= to.at <= at.at;
        found = From(to, after, has_set_mask || next->is_syscall);
      }
    });
    return found;
  }

 private:
  const CodeReader& code_;
  const Architecture& arch_;
  int steps_left_ = 96;
  bool has_gone_back_ = false;
  bool has_made_syscall_ = false;
};

bool ReplacesSp(const Architecture& arch, const DecodedInstruction& instruction) {
  return std::ranges::any_of(instruction.operations, [&](const Operation& operation) {
    return operation.reg == arch.sp && operation.base != arch.sp &&
           (operation.kind == Operation::kAdd || operation.kind == Operation::kLoad);
  });
}

bool LongJumpRunsFrom(const CodeReader& code, CodeAddress at, uint64_t address) {
  const Architecture& arch = code.arch();
  std::optional<DecodedInstruction> next = code.Decode(at);
  if (!next || std::ranges::none_of(next->operations, [&](const Operation& operation) {
        return operation.kind == Operation::kLoad && operation.reg == arch.lr &&
               operation.base != arch.sp && (arch.callee_saved & Bit(operation.base)) == 0;
      }))
    return false;
  bool replaces_sp = ReplacesSp(arch, *next);
  while (at.address < address) {
    if (next->flow != Flow::kNext && next->flow != Flow::kBranch && next->condition == kAlways)
      return false;
    at.address += next->size;
    next = code.Decode(at);
    if (!next || next->Sets(arch.lr)) return false;
    replaces_sp |= ReplacesSp(arch, *next);
  }
  return at.address == address && replaces_sp;
}

}  // namespace

bool IsAtEndOfLongJump(const CodeReader& code, CodeAddress at) {
  constexpr uint64_t kReach = 96;
  const uint64_t step = at.thumb ? 2 : code.arch().instruction_alignment;
  for (uint64_t back = step; back <= kReach; back += step) {
    const CodeAddress load = {at.address - back, at.thumb};
    if (LongJumpRunsFrom(code, load, at.address) && code.idioms().StartsInstruction(load))
      return true;
  }
  return false;
}

CloneRole RoleByShapeOfClone(const CodeReader& code, uint64_t address) {
  constexpr uint64_t kReach = 32;
  for (const bool thumb : {false, true}) {
    if (thumb && !code.habits().has_two_instruction_sets) break;
    const uint64_t step = thumb ? 2 : code.arch().instruction_alignment;
    for (uint64_t back = step; back <= kReach; back += step) {
      const CodeAddress at = {address - address % step + step - back, thumb};
      if (!code.idioms().MayBeSyscall(code.BytesAt(at.address), thumb)) continue;
      const std::optional<DecodedInstruction> call = code.Decode(at);
      if (!call || !call->is_syscall || at.address + call->size > address) continue;
      const CloneRole role = RoleAfterSyscall(code, {at.address + call->size, thumb}, address);
      if (role != CloneRole::kNone) return role;
    }
  }
  return CloneRole::kNone;
}

bool ResumesContext(const CodeReader& code, CodeAddress at) {
  return ContextSearch(code).From({at}, AbstractState(code.arch()), /*has_set_mask=*/false);
}

}  // namespace truestack
