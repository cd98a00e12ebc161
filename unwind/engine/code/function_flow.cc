#include "unwind/engine/code/function_flow.h"

#include <algorithm>

namespace truestack {
namespace {

// What follows a call that never returns is some other block, another function, or data. Each pass
// over the function finds more such places, and the next one keeps out of them.
struct DeadEnds {
  std::set<uint64_t> literals;
  std::set<uint64_t> return_addresses;
  bool has_grown = false;
};

class Follower {
 public:
  Follower(Callees& callees, const FunctionBounds& bounds, const StateCheck& check,
           DeadEnds& dead_ends)
      : callees_(callees),
        code_(callees.code()),
        arch_(code_.arch()),
        idioms_(code_.idioms()),
        habits_(code_.habits()),
        bounds_(bounds),
        check_(check),
        dead_ends_(dead_ends) {}

  FunctionFlow Run() && {
    Reach({bounds_.entry}, AbstractState(arch_), 0);
    Settle();
    const bool fills_holes =
        !habits_.has_data_among_code && bounds_.extent == FunctionBounds::kWhole;
    if (fills_holes) FillHoles();
    for (const auto& [position, state] : at_indirect_jumps_) {
      if (!state.HasFrame()) continue;
      if (!flow_.at_dispatch) flow_.at_dispatch = state;
      flow_.at_dispatch->Join(state);
    }
    flow_.has_unseen_paths = flow_.at_dispatch && !fills_holes;
    if (flow_.nodes.size() >= kMaxFunctionInstructions) return {};
    NoteDeadEnds();
    flow_.jumps_out_with_frame =
        !std::ranges::all_of(exits_with_frame_, [&](CodeAddress to) { return IsColdPart(to); });
    // Code that makes no call pushes no arguments, so what it has released was a frame.
    flow_.returns_well |= habits_.pushes_arguments && jumps_after_release_ && at_calls_.empty();
    // Where no callee pops, one good return vouches for the entry.
    flow_.returns_astray = returns_astray_ && (habits_.pushes_arguments || !flow_.returns_well);
    return std::move(flow_);
  }

 private:
  bool Inside(uint64_t address) const {
    return address >= bounds_.entry.address && address < bounds_.end;
  }

  void Reach(Position position, const AbstractState& state, uint64_t after_call) {
    if (!Inside(position.at.address) || flow_.nodes.size() >= kMaxFunctionInstructions) return;
    const auto [node, is_new] = flow_.nodes.try_emplace(position, state, after_call);
    if (is_new) node->second.instruction = code_.Decode(position.at);
    if (is_new || node->second.state.Join(state)) pending_.insert(position);
  }

  // The edges after calls come last, and give way to what the other edges have shown.
  void Settle() {
    while (!pending_.empty() || !after_calls_.empty()) {
      if (!pending_.empty()) {
        Visit(pending_.extract(pending_.begin()).value());
        continue;
      }
      const auto edge = after_calls_.extract(after_calls_.begin());
      if (MayFollowCall(edge.key(), edge.mapped()))
        Reach(edge.key(), edge.mapped(), edge.key().at.address);
    }
  }

  bool IsLiteral(uint64_t address) const {
    return literals_.contains(address) || dead_ends_.literals.contains(address);
  }

  bool MayFollowCall(Position position, const AbstractState& state) const {
    if (dead_ends_.return_addresses.contains(position.at.address)) return false;
    while (!IsLiteral(position.at.address) && !flow_.nodes.contains(position) &&
           Inside(position.at.address)) {
      const std::optional<DecodedInstruction> next = code_.Decode(position.at);
      if (!next || !next->is_padding) break;
      position.at.address += next->size;
    }
    if (IsLiteral(position.at.address)) return false;
    const auto known = flow_.nodes.find(position);
    if (known == flow_.nodes.end()) return true;
    const Value sp = known->second.state[arch_.sp];
    return !sp.known() || !state[arch_.sp].known() || sp == state[arch_.sp];
  }

  // Data that was run as code misleads in every way, so it is dealt with before anything else.
  void NoteDeadEnds() {
    for (const auto& [position, node] : flow_.nodes) {
      const std::optional<uint64_t> literal =
          node.instruction ? node.instruction->literal : std::nullopt;
      if (!literal || literals_.contains(position.at.address & ~uint64_t{3})) continue;
      const bool is_new = dead_ends_.literals.insert(*literal).second;
      dead_ends_.has_grown |= is_new && flow_.nodes.contains({{*literal, position.at.thumb}});
    }
    if (dead_ends_.has_grown) return;
    for (const uint64_t address : ran_into_another_function_) {
      dead_ends_.has_grown |= address != 0 && dead_ends_.return_addresses.insert(address).second;
    }
  }

  void NoteReturn(const AbstractState& state) {
    if (!state[arch_.sp].known()) return;
    const bool well = state[arch_.pc] == ReturnAddressAtEntry(arch_) &&
                      (habits_.pushes_arguments || !state.HasFrame());
    (well ? flow_.returns_well : returns_astray_) = true;
  }

  // As a loader enters its program: SP has just been set to no place in this frame.
  bool HasJustLeftStack(Position position, const AbstractState& state) const {
    const Value sp = state[arch_.sp];
    const auto node = flow_.nodes.find(position);
    if (sp.IsOffsetFrom(arch_.sp) || sp.base == Value::kAlignedSp || node == flow_.nodes.begin())
      return false;
    const auto& [at, before] = *std::prev(node);
    return before.instruction && at.at.address + before.instruction->size == position.at.address &&
           before.instruction->Sets(arch_.sp);
  }

  void NoteIndirectJump(Position position, const AbstractState& state) {
    if (!HasJustLeftStack(position, state)) at_indirect_jumps_.insert_or_assign(position, state);
    const Value sp = state[arch_.sp];
    flow_.has_tail_call |= !state.HasFrame();
    flow_.opens_frame |= idioms_.DispatchesWithFrame(state);
    // An epilogue that has no prologue, or one that matches.
    returns_astray_ |=
        bounds_.extent == FunctionBounds::kReachable && sp.IsOffsetFrom(arch_.sp) && sp.offset > 0;
    const bool is_released = has_had_frame_ && !state.HasFrame() &&
                             state.ReturnAddressOfCallee() == ReturnAddressAtEntry(arch_);
    jumps_after_release_ |= is_released;
    flow_.returns_well |= is_released && (habits_.frameless_jump_is_tail_call ||
                                          idioms_.FollowsEpilogue(position.at));
  }

  void NoteExit(CodeAddress to, const AbstractState& state) {
    (state.HasFrame() ? flow_.has_cold_part : flow_.has_tail_call) = true;
    if (state.HasFrame() && bounds_.extent == FunctionBounds::kReachable)
      exits_with_frame_.insert(to);
  }

  // A cold part soon jumps back into the body, or calls what never returns.
  bool IsColdPart(CodeAddress at) const {
    constexpr int kMaxSteps = 32;
    for (int steps = 0; steps < kMaxSteps; ++steps) {
      const std::optional<DecodedInstruction> next = code_.Decode(at);
      if (!next) break;
      if (next->flow == Flow::kJump)
        return next->targets[0] != bounds_.entry && flow_.nodes.contains({next->targets[0]});
      if (next->flow == Flow::kCall && !callees_.EffectOf(*next).returns) return true;
      if (next->flow != Flow::kNext && next->flow != Flow::kCall) break;
      at.address += next->size;
    }
    return false;
  }

  void LeaveCall(Position position, const DecodedInstruction& call, Position next,
                 AbstractState state) {
    flow_.opens_frame |= idioms_.CallsWithFrame(state);
    const bool goes_on = bounds_.extent != FunctionBounds::kUpToCalls;
    const CallEffect effect = goes_on ? callees_.EffectOf(call) : callees_.UsualEffect();
    flow_.nodes.at(position).kept_by_callee = effect.returns ? effect.kept : arch_.callee_saved;
    state.ReturnFromCall(flow_.nodes.at(position).kept_by_callee, effect.popped);
    at_calls_.insert_or_assign(position, state);
    if (goes_on && effect.returns) after_calls_.insert_or_assign(next, std::move(state));
  }

  // A function neither reads through its caller's frame pointer nor takes SP from it, so a prologue
  // lies before this entry.
  bool UsesEarlierFrame(const FunctionFlow::Node& node) const {
    const auto loads_through_fp = [&](const Operation& operation) {
      return operation.kind == Operation::kLoad && operation.base == arch_.fp;
    };
    return arch_.fp != arch_.sp &&
           (node.state[arch_.sp].IsOffsetFrom(arch_.fp) ||
            (node.state[arch_.fp] == Value::Initial(arch_.fp) &&
             std::ranges::any_of(node.instruction->operations, loads_through_fp)));
  }

  void Visit(Position position) {
    const FunctionFlow::Node& node = flow_.nodes.at(position);
    if (!node.instruction) return;
    const DecodedInstruction& instruction = *node.instruction;
    if (idioms_.UsesLostLr(instruction, node.state))
      return ran_into_another_function_.push_back(node.after_call);
    has_had_frame_ |= node.state.HasFrame();
    returns_astray_ |= bounds_.extent == FunctionBounds::kReachable && UsesEarlierFrame(node);
    if (instruction.literal) literals_.insert(*instruction.literal);
    if (instruction.is_inlined)
      flow_.nodes.at(position).kept_by_callee = callees_.EffectOf(instruction).kept;
    if (instruction.flow == Flow::kCall && !instruction.targets.empty())
      flow_.callees.insert(instruction.targets[0].address);
    ForEachSuccessor(instruction, position, node.state,
                     [&](Edge edge, Position to, const AbstractState& state) {
                       if (edge == Edge::kCall) {
                         LeaveCall(position, instruction, to, state);
                       } else if (edge == Edge::kReturn) {
                         NoteReturn(state);
                       } else if (edge == Edge::kIndirect) {
                         NoteIndirectJump(position, state);
                       } else {
                         if (edge == Edge::kJump && !Inside(to.at.address)) NoteExit(to.at, state);
                         Reach(to, state, node.after_call);
                       }
                     });
  }

  // Code that no path reaches is a case of a jump table, or a landing pad.
  void FillHoles() {
    std::vector<Position> holes;
    const auto fill = [&](Position hole) {
      if (const std::optional<AbstractState> state = StateInHole(hole.at.address))
        Reach(hole, *state, 0);
      Settle();
    };
    for (uint64_t address = bounds_.entry.address; address < bounds_.end;) {
      const Position position = {{address}};
      const auto node = flow_.nodes.find(position);
      const auto instruction =
          node == flow_.nodes.end() ? code_.Decode(position.at) : node->second.instruction;
      if (!instruction) break;
      if (node == flow_.nodes.end() && !instruction->is_padding) fill(holes.emplace_back(position));
      address += instruction->size;
    }
    // A jump that was found in a later hole may lead to an earlier one.
    if (at_indirect_jumps_.size() > 1) std::ranges::for_each(holes, fill);
  }

  // Whether the first saved register to be popped from here on gets its own value back.
  std::optional<bool> PopsMatch(uint64_t address, AbstractState state) const {
    constexpr int kMaxSteps = 256;
    std::set<uint64_t> seen;
    for (int steps = 0; steps < kMaxSteps && seen.insert(address).second; ++steps) {
      const std::optional<DecodedInstruction> instruction = code_.Decode({address});
      if (!instruction || instruction->flow == Flow::kIndirectJump ||
          instruction->flow == Flow::kTrap)
        break;
      state.Execute(*instruction);
      if (instruction->flow == Flow::kReturn) return state[arch_.pc] == ReturnAddressAtEntry(arch_);
      const auto& operations = instruction->operations;
      if (operations.size() == 2 && operations[0].kind == Operation::kLoad &&
          (arch_.callee_saved & Bit(operations[0].reg))) {
        return state[operations[0].reg] == Value::Initial(operations[0].reg);
      }
      address = instruction->flow == Flow::kJump ? instruction->targets[0].address
                                                 : address + instruction->size;
    }
    return std::nullopt;
  }

  std::optional<AbstractState> StateInHole(uint64_t address) const {
    // Hand-written code dispatches from several depths, and its tables do not keep up.
    const bool depths_differ =
        std::any_of(at_indirect_jumps_.begin(), at_indirect_jumps_.end(), [&](const auto& jump) {
          return jump.second[arch_.sp] != at_indirect_jumps_.begin()->second[arch_.sp];
        });
    // With a frame, an indirect jump is no tail call, so those are the likelier way here.
    const bool any_with_frame =
        std::any_of(at_indirect_jumps_.begin(), at_indirect_jumps_.end(),
                    [&](const auto& jump) { return jump.second.HasFrame(); });
    std::map<int32_t, std::optional<bool>> fits_by_depth;
    std::optional<AbstractState> joined;
    for (const auto& [position, state] : at_indirect_jumps_) {
      const auto [verdict, is_new] = fits_by_depth.try_emplace(state[arch_.sp].offset);
      if (is_new && depths_differ && habits_.pushes_arguments)
        verdict->second = PopsMatch(address, state);
      const std::optional<bool> fits = verdict->second ? verdict->second : check_(address, state);
      if (!fits.value_or(state.HasFrame() == any_with_frame)) continue;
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

  Callees& callees_;
  const CodeReader& code_;
  const Architecture& arch_;
  const Idioms& idioms_;
  const Habits& habits_;
  const FunctionBounds& bounds_;
  const StateCheck& check_;
  DeadEnds& dead_ends_;
  FunctionFlow flow_;

  bool returns_astray_ = false;
  bool has_had_frame_ = false;
  bool jumps_after_release_ = false;
  std::vector<uint64_t> ran_into_another_function_;
  std::set<Position> pending_;
  std::map<Position, AbstractState> after_calls_;
  std::map<Position, AbstractState> at_calls_;
  std::map<Position, AbstractState> at_indirect_jumps_;
  std::set<CodeAddress> exits_with_frame_;
  std::set<uint64_t> literals_;
};

}  // namespace

FunctionFlow FollowFunction(Callees& callees, const FunctionBounds& bounds,
                            const StateCheck& check) {
  constexpr int kMaxPasses = 8;
  DeadEnds dead_ends;
  for (int pass = 0; pass < kMaxPasses; ++pass) {
    FunctionFlow flow = Follower(callees, bounds, check, dead_ends).Run();
    if (!std::exchange(dead_ends.has_grown, false)) return flow;
  }
  return {};
}

}  // namespace truestack
