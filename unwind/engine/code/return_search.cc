#include "unwind/engine/code/return_search.h"

#include <deque>
#include <set>

#include "unwind/engine/code/control_flow.h"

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
  explicit Search(const CodeReader& code) : code_(code), arch_(code.arch()) {}

  // Paths with fewer calls come first. One with none is certain, while each call may be to a
  // function that never returns.
  Rule Run(CodeAddress start, bool after_call) && {
    AbstractState state(arch_);
    if (after_call) state.ReturnFromCall();
    paths_.push_back({{start, after_call ? uint8_t{0} : IfThenAt(code_, start)}, state, 0});
    for (int steps = 0; !paths_.empty() && steps < kMaxSearchSteps; ++steps) {
      const Path path = std::move(paths_.front());
      paths_.pop_front();
      if (found_ && (path.calls > calls_to_found_ || steps > steps_to_found_ + kStepsToConfirm))
        break;
      if (!found_) steps_to_found_ = steps;
      Advance(path);
    }
    return found_.value_or(Rule::Stopping(Stop::kNoRule));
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
    ForEachSuccessor(*instruction, path.position, path.state,
                     [&](Edge edge, Position to, const AbstractState& state) {
                       if (edge == Edge::kReturn) {
                         Leave(state[arch_.pc], state, path.calls);
                       } else if (edge == Edge::kIndirect) {
                         if (IsTailCall(path.position.at.address, state))
                           Leave(ReturnAddressOfCallee(state), state, path.calls, true);
                       } else if (edge == Edge::kAfterCall || instruction->is_syscall) {
                         // exit does not return either.
                         paths_.push_back({to, state, path.calls + 1});
                       } else {
                         paths_.push_front({to, state, path.calls});
                       }
                     });
  }

  Value ReturnAddressOfCallee(const AbstractState& state) const {
    return arch_.has_lr() ? state[arch_.lr] : state.Load(state[arch_.sp]);
  }

  // An indirect jump may as well be a switch. It is a tail call if an epilogue came before it.
  bool IsTailCall(uint64_t address, const AbstractState& state) const {
    if (code_.IsInPlt(address)) return true;
    const Value sp = state[arch_.sp];
    return arch_.has_lr() && state[arch_.lr].loaded && state[arch_.lr].base == sp.base &&
           !sp.loaded && state[arch_.lr].offset < sp.offset && sp.offset > 0;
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

  void Leave(Value return_address, const AbstractState& state, int calls,
             bool by_tail_call = false) {
    const Value cfa = state[arch_.sp].Plus(by_tail_call && !arch_.has_lr() ? arch_.word_size : 0);
    if (cfa.loaded || cfa.base >= kMaxRegisters || (cfa.base == arch_.sp && cfa.offset < 0)) return;
    Rule rule = {
        .method = Method::kCode,
        .cfa_register = cfa.base,
        .cfa_offset = cfa.offset,
        .return_address = Locate(return_address, arch_.has_lr() ? arch_.lr : arch_.pc, cfa)};
    if (rule.return_address.kind == Location::kUndefined) return;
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
  std::deque<Path> paths_;
  std::set<Position> visited_;
  std::set<uint64_t> literals_;
  std::optional<Rule> found_;
  int calls_to_found_ = 0;
  int steps_to_found_ = 0;
};

}  // namespace

Rule SearchForReturn(const CodeReader& code, CodeAddress start, bool after_call) {
  return Search(code).Run(start, after_call);
}

}  // namespace truestack
