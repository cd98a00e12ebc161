#include "unwind/engine/code/control_flow.h"

#include <algorithm>

namespace truestack {

void ForEachSuccessor(const DecodedInstruction& instruction, Position position,
                      const AbstractState& before,
                      absl::FunctionRef<void(Edge, Position, const AbstractState&)> visit) {
  const uint8_t condition = ConditionOf(instruction, position);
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
      return visit(Edge::kCall, next, after);
    case Flow::kIndirectJump:
      return visit(Edge::kIndirect, next, after);
    case Flow::kReturn:
      return visit(Edge::kReturn, next, after);
    case Flow::kTrap:
      return;
  }
}

bool UsesLostLinkRegister(const Architecture& arch, const DecodedInstruction& instruction,
                          const AbstractState& state) {
  if (!arch.has_lr() || state[arch.lr].known()) return false;
  const Value sp = state[arch.sp];
  const auto& operations = instruction.operations;
  return std::any_of(operations.begin(), operations.end(), [&](const Operation& operation) {
    const bool pushes = operation.kind == Operation::kStore && operation.reg == arch.lr &&
                        operation.base == arch.sp && operation.offset < 0;
    const bool returns =
        operation.kind == Operation::kAdd && operation.reg == arch.pc && operation.base == arch.lr;
    return pushes || (returns && sp.known() && sp != Value::Initial(arch.sp));
  });
}

Value ReturnAddressAtEntry(const Architecture& arch) {
  return arch.has_lr() ? Value::Initial(arch.lr)
                       : Value{.base = static_cast<uint8_t>(arch.sp), .loaded = true};
}

Value CfaAtEntry(const Architecture& arch) {
  return Value::Initial(arch.sp).Plus(arch.has_lr() ? 0 : arch.word_size);
}

}  // namespace truestack
