#include "unwind/engine/code/control_flow.h"

namespace truestack {
void ForEachSuccessor(const DecodedInstruction& instruction, Position position,
                      const AbstractState& before,
                      absl::FunctionRef<void(Edge, Position, const AbstractState&)> visit) {
  const uint8_t condition = position.if_then != 0 ? position.if_then >> 4 : instruction.condition;
  Position next = {
      {position.at.address + instruction.size, position.at.thumb},
      instruction.if_then != 0 ? instruction.if_then : AdvanceIfThen(position.if_then)};

  // A conditional epilogue runs as a whole or not at all, so a path keeps to its choice.
  if (condition < kAlways) {
    const uint8_t opposite = condition ^ 1;
    if (position.holds != condition) visit(Edge::kNext, {next.at, next.if_then, opposite}, before);
    if (position.holds == opposite) return;
    if (instruction.flow == Flow::kNext) next.holds = condition;
  }

  AbstractState after = before;
  after.Execute(instruction);
  switch (instruction.flow) {
    case Flow::kBranch:
    case Flow::kNext:
      visit(Edge::kNext, next, after);
      [[fallthrough]];
    case Flow::kJump:
      for (const CodeAddress& target : instruction.targets) visit(Edge::kJump, {target}, after);
      return;
    case Flow::kCall:
      after.ReturnFromCall();
      return visit(Edge::kAfterCall, next, after);
    case Flow::kIndirectJump:
      return visit(Edge::kIndirect, next, after);
    case Flow::kReturn:
      return visit(Edge::kReturn, next, after);
    case Flow::kTrap:
      return;
  }
}

}  // namespace truestack
