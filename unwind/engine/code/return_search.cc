#include "unwind/engine/code/return_search.h"

#include <deque>
#include <set>

#include "unwind/engine/code/function_flow.h"

namespace truestack {
namespace {

// A sample may fall inside an IT block, where the instructions ahead are conditional.
uint8_t IfThenAt(const CodeReader& code, CodeAddress at) {
  constexpr uint64_t kLongestBlock = 14;
  for (uint64_t back = 2; at.thumb && back <= kLongestBlock; back += 2) {
    Position position = {{at.address - back, true}};
    std::optional<DecodedInstruction> instruction = code.Decode(position.at);
    if (!instruction || instruction->if_then == 0) continue;
    position.if_then = instruction->if_then;
    for (position.at.address += 2; position.at.address < at.address && position.if_then != 0 &&
                                   (instruction = code.Decode(position.at));) {
      position = {{position.at.address + instruction->size, true}, AdvanceIfThen(position.if_then)};
    }
    if (position.at.address == at.address && position.if_then != 0) return position.if_then;
  }
  return 0;
}

class Search {
 public:
  Search(const CodeReader& code, SearchDepth depth, const IsEntry& is_entry)
      : code_(code),
        arch_(code.arch()),
        is_entry_(is_entry),
        past_calls_(depth == SearchDepth::kPastCalls) {}

  // Paths with fewer calls come first. One with none is certain, while each call may be to a
  // function that never returns.
  SearchResult Run(CodeAddress start, bool after_call) && {
    AbstractState state(arch_);
    if (after_call) state.ReturnFromCall();
    paths_.push_back({{start, after_call ? uint8_t{0} : IfThenAt(code_, start)}, state, 0});
    for (int steps = 0;
         !paths_.empty() && steps < (past_calls_ ? kMaxSearchSteps : kStepsToConfirm); ++steps) {
      const Path path = std::move(paths_.front());
      paths_.pop_front();
      if (found_ && (path.calls > calls_to_found_ || steps > steps_to_found_ + kStepsToConfirm))
        break;
      if (!found_) steps_to_found_ = steps;
      Advance(path);
    }
    if (found_) result_.rule = *found_;
    return result_;
  }

 private:
  static constexpr int kStepsToConfirm = 64;

  struct Path {
    Position position;
    AbstractState state;
    int calls;
  };

  void Advance(const Path& path) {
    if (literals_.contains(path.position.at.address) || !visited_.insert(path.position).second)
      return;
    const std::optional<DecodedInstruction> instruction = code_.Decode(path.position.at);
    if (!instruction) return;
    if (instruction->literal) literals_.insert(*instruction->literal);
    if (path.calls == 0) Note(*instruction, path.state);
    ForEachSuccessor(
        *instruction, path.position, path.state,
        [&](Edge edge, Position to, const AbstractState& state) {
          if (edge == Edge::kReturn) {
            Leave(state[arch_.pc], state[arch_.sp], state, path.calls);
          } else if (edge == Edge::kIndirect) {
            JumpIndirectly(path, state);
          } else if (edge == Edge::kJump && instruction->flow == Flow::kJump && is_entry_(to.at)) {
            LeaveByTailCall(state, path.calls);
          } else if (edge == Edge::kAfterCall || instruction->is_syscall) {
            // exit does not return either.
            if (past_calls_) paths_.push_back({to, state, path.calls + 1});
          } else {
            paths_.push_front({to, state, path.calls});
          }
        });
  }

  void Note(const DecodedInstruction& instruction, const AbstractState& state) {
    result_.meets_syscall |= instruction.is_syscall;
    for (const Operation& operation : instruction.operations) {
      result_.saves_link_register |= operation.kind == Operation::kStore &&
                                     operation.reg == arch_.lr && arch_.has_lr() &&
                                     operation.base == arch_.sp && operation.offset < 0 &&
                                     state[arch_.lr] == Value::Initial(arch_.lr);
    }
  }

  Value ReturnAddressOfCallee(const AbstractState& state) const {
    return arch_.has_lr() ? state[arch_.lr] : state.Load(state[arch_.sp]);
  }

  void LeaveByTailCall(const AbstractState& state, int calls) {
    Leave(ReturnAddressOfCallee(state), state[arch_.sp].Plus(arch_.has_lr() ? 0 : arch_.word_size),
          state, calls);
  }

  // An indirect jump may as well be a switch. It is a tail call in a stub, or after an epilogue.
  void JumpIndirectly(const Path& path, const AbstractState& state) {
    const uint64_t address = path.position.at.address;
    const Value sp = state[arch_.sp];
    const Value return_address = ReturnAddressOfCallee(state);
    const bool after_epilogue = arch_.has_lr() && return_address.loaded &&
                                sp.IsOffsetFrom(return_address.base) &&
                                return_address.offset < sp.offset && sp.offset > 0;
    if (code_.IsInPlt(address) && code_.JumpsToLazyBinder(address)) {
      const LazyBindingFrame& frame = arch_.lazy_binding;
      Leave(frame.return_address ? state.Load(sp.Plus(*frame.return_address)) : return_address,
            sp.Plus(frame.size), state, path.calls);
    } else if (code_.IsInPlt(address) || after_epilogue) {
      LeaveByTailCall(state, path.calls);
    } else if (path.calls == 0 && sp == Value::Initial(arch_.sp) &&
               return_address == ReturnAddressAtEntry(arch_)) {
      result_.jumps_without_frame_change = true;
    }
  }

  Location Locate(Value value, int reg, Value cfa) const {
    const auto column = static_cast<uint8_t>(reg);
    if (value.loaded && value.base == cfa.base && value.offset < cfa.offset &&
        (cfa.base != arch_.sp || value.offset >= 0)) {
      return {Location::kAtCfa, column, value.offset - cfa.offset};
    }
    if (value.base < kMaxRegisters && value == Value::Initial(value.base))
      return {Location::kInRegister, column, value.base};
    return {Location::kUndefined, column};
  }

  void Leave(Value return_address, Value cfa, const AbstractState& state, int calls) {
    if (!arch_.has_lr()) {
      // The CFA is just above a pushed return address. A `ret` that pops more may be returning from
      // a function that pops its arguments, or be the lazy binder's way to jump.
      const Value above =
          return_address.loaded
              ? Value{return_address.base, false, return_address.offset}.Plus(arch_.word_size)
              : Value{};
      if (!past_calls_ && cfa != above) return;
      cfa = above;
    }
    if (cfa.loaded || cfa.base >= kMaxRegisters || (cfa.base == arch_.sp && cfa.offset < 0)) return;
    Rule rule = {
        .method = Method::kCode,
        .cfa_register = cfa.base,
        .cfa_offset = cfa.offset,
        .return_address = Locate(return_address, arch_.has_lr() ? arch_.lr : arch_.pc, cfa)};
    if (rule.return_address.kind == Location::kUndefined) return;
    // An epilogue gets SP from a frame pointer. From anywhere else, it is longjmp that is
    // returning.
    if (!rule.return_address.is_slot() && cfa.base != arch_.sp &&
        !(arch_.callee_saved & Bit(cfa.base))) {
      found_ = Rule::Stopping(Stop::kSwitchingStacks);
      return;
    }
    for (int reg = 0; reg < kMaxRegisters; ++reg) {
      if ((arch_.callee_saved & Bit(reg)) && state[reg] != Value::Initial(reg))
        rule.saved.push_back(Locate(state[reg], reg, cfa));
    }

    if (!found_) {
      found_ = rule;
      calls_to_found_ = calls;
    } else if (found_->cfa_register == rule.cfa_register && found_->cfa_offset != rule.cfa_offset) {
      found_ = Rule::Stopping(Stop::kAmbiguousCode);
    }
  }

  const CodeReader& code_;
  const Architecture& arch_;
  const IsEntry& is_entry_;
  const bool past_calls_;
  SearchResult result_;
  std::deque<Path> paths_;
  std::set<Position> visited_;
  std::set<uint64_t> literals_;
  std::optional<Rule> found_;
  int calls_to_found_ = 0;
  int steps_to_found_ = 0;
};

}  // namespace

SearchResult SearchForReturn(const CodeReader& code, CodeAddress start, bool after_call,
                             SearchDepth depth, const IsEntry& is_entry) {
  return Search(code, depth, is_entry).Run(start, after_call);
}

}  // namespace truestack
