#include "unwind/engine/code/function_flow.h"

#include <algorithm>

namespace truestack {
namespace {

class Follower {
 public:
  Follower(const CodeReader& code, const FunctionBounds& bounds, const StateCheck& check)
      : code_(code), arch_(code.arch()), bounds_(bounds), check_(check) {}

  FunctionFlow Run() && {
    Reach({bounds_.entry}, AbstractState(arch_));
    Settle();
    // 32-bit Arm keeps data among its code, so what no path reaches may not be code at all.
    if (!arch_.has_thumb()) FillHoles();
    if (flow_.nodes.size() >= kMaxFunctionInstructions) return {};
    return std::move(flow_);
  }

 private:
  bool Inside(uint64_t address) const {
    return address >= bounds_.entry.address && address < bounds_.end;
  }
  bool HasFrame(const AbstractState& state) const {
    return state[arch_.sp] != Value::Initial(arch_.sp);
  }

  void Reach(Position position, const AbstractState& state) {
    if (!Inside(position.at.address) || flow_.nodes.size() >= kMaxFunctionInstructions) return;
    const auto [node, is_new] = flow_.nodes.try_emplace(position, FunctionFlow::Node{state});
    if (is_new) node->second.instruction = code_.Decode(position.at);
    if (is_new || node->second.state.Join(state)) pending_.insert(position);
  }

  // What follows a call that never returns is some other block, or data. So the edges after calls
  // come last, and give way to what the other edges have shown.
  void Settle() {
    while (!pending_.empty() || !after_calls_.empty()) {
      if (!pending_.empty()) {
        Visit(pending_.extract(pending_.begin()).value());
        continue;
      }
      const auto edge = after_calls_.extract(after_calls_.begin());
      if (MayFollowCall(edge.key(), edge.mapped())) Reach(edge.key(), edge.mapped());
    }
  }

  bool MayFollowCall(Position position, const AbstractState& state) const {
    for (std::optional<DecodedInstruction> next;
         (next = code_.Decode(position.at)) && next->is_padding &&
         !flow_.nodes.contains(position) && Inside(position.at.address) &&
         !literals_.contains(position.at.address);) {
      position.at.address += next->size;
    }
    if (literals_.contains(position.at.address)) return false;
    const auto known = flow_.nodes.find(position);
    if (known == flow_.nodes.end()) return true;
    const Value sp = known->second.state[arch_.sp];
    return !sp.known() || !state[arch_.sp].known() || sp == state[arch_.sp];
  }

  void Visit(Position position) {
    const FunctionFlow::Node node = flow_.nodes.at(position);
    if (!node.instruction) return;
    const DecodedInstruction& instruction = *node.instruction;
    if (instruction.literal) literals_.insert(*instruction.literal);
    if (instruction.flow == Flow::kCall && !instruction.targets.empty())
      flow_.callees.insert(instruction.targets[0].address);
    ForEachSuccessor(
        instruction, position, node.state, [&](Edge edge, Position to, const AbstractState& state) {
          if (edge == Edge::kAfterCall) {
            after_calls_.insert_or_assign(to, state);
            at_calls_.insert_or_assign(position, state);
          } else if (edge == Edge::kReturn) {
            flow_.returns = true;
            flow_.returns_astray |=
                state[arch_.pc] != ReturnAddressAtEntry(arch_) && node.state[arch_.sp].known();
          } else if (edge == Edge::kIndirect) {
            at_indirect_jumps_.insert_or_assign(position, state);
            flow_.has_tail_call |= !HasFrame(state);
          } else {
            flow_.has_tail_call |=
                edge == Edge::kJump && !Inside(to.at.address) && !HasFrame(state);
            Reach(to, state);
          }
        });
  }

  // Code that no path reaches is a case of a jump table, or a landing pad.
  void FillHoles() {
    for (uint64_t address = bounds_.entry.address; address < bounds_.end;) {
      const Position position = {{address}};
      const auto node = flow_.nodes.find(position);
      const auto instruction =
          node == flow_.nodes.end() ? code_.Decode(position.at) : node->second.instruction;
      if (!instruction) return;
      if (node == flow_.nodes.end() && !instruction->is_padding) {
        if (const std::optional<AbstractState> state = StateInHole(address))
          Reach(position, *state);
        Settle();
      }
      address += instruction->size;
    }
  }

  std::optional<AbstractState> StateInHole(uint64_t address) const {
    // With a frame, an indirect jump is no tail call, so those are the likelier way here.
    const bool any_with_frame =
        std::any_of(at_indirect_jumps_.begin(), at_indirect_jumps_.end(),
                    [&](const auto& jump) { return HasFrame(jump.second); });
    std::optional<AbstractState> joined;
    for (const auto& [position, state] : at_indirect_jumps_) {
      if (!check_(address, state).value_or(HasFrame(state) == any_with_frame)) continue;
      if (!joined) joined = state;
      joined->Join(state);
    }
    if (joined) return joined;
    for (const auto& [position, state] : at_calls_) {
      const std::optional<bool> allowed = check_(address, state);
      if (allowed != false) return allowed ? std::optional(state) : std::nullopt;
    }
    return std::nullopt;
  }

  const CodeReader& code_;
  const Architecture& arch_;
  const FunctionBounds& bounds_;
  const StateCheck& check_;
  FunctionFlow flow_;
  std::set<Position> pending_;
  std::map<Position, AbstractState> after_calls_;
  std::map<Position, AbstractState> at_calls_;
  std::map<Position, AbstractState> at_indirect_jumps_;
  std::set<uint64_t> literals_;
};

}  // namespace

FunctionFlow FollowFunction(const CodeReader& code, const FunctionBounds& bounds,
                            const StateCheck& check) {
  return Follower(code, bounds, check).Run();
}

Value ReturnAddressAtEntry(const Architecture& arch) {
  return arch.has_lr() ? Value::Initial(arch.lr)
                       : Value{.base = static_cast<uint8_t>(arch.sp), .loaded = true};
}

Value CfaAtEntry(const Architecture& arch) {
  return Value::Initial(arch.sp).Plus(arch.has_lr() ? 0 : arch.word_size);
}

}  // namespace truestack
