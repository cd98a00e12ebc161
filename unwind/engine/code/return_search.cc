#include "unwind/engine/code/return_search.h"

#include <algorithm>
#include <deque>
#include <set>

#include "unwind/engine/code/state_rule.h"

namespace truestack {
namespace {

class Search {
 public:
  Search(Callees& callees, SearchDepth depth, const Landmarks& landmarks)
      : callees_(callees),
        code_(callees.code()),
        arch_(code_.arch()),
        idioms_(code_.idioms()),
        habits_(code_.habits()),
        landmarks_(landmarks),
        to_first_call_(depth == SearchDepth::kToFirstCall),
        past_calls_(depth != SearchDepth::kUpToCalls && !to_first_call_),
        to_landmark_(depth == SearchDepth::kToLandmark) {}

  // Paths with fewer calls come first. One with none is certain, while each call may be to a
  // function that never returns.
  SearchResult Run(Position start, const AbstractState& state) && {
    paths_.push_back({start, state, 0});
    for (int steps = 0; !paths_.empty() && steps < MostSteps(); ++steps) {
      const Path path = std::move(paths_.front());
      paths_.pop_front();
      if (found_ && (path.calls > calls_to_found_ || steps > steps_to_found_ + kStepsToConfirm))
        break;
      const bool was_found = found_.has_value();
      if (!was_found) steps_to_found_ = steps;
      Advance(path);
      if (found_ && !was_found) PutEarliestBranchesFirst();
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

  // A near search is cut short, unless it has taken a computed jump for a tail call.
  int MostSteps() const {
    const bool is_guess = found_ && found_->evidence.Has(Evidence::kTailCall);
    return past_calls_ || is_guess ? kMaxSearchSteps : kStepsToConfirm;
  }

  // Few steps are left to confirm a rule, and the paths that parted first have least in common.
  void PutEarliestBranchesFirst() {
    const auto has_more_calls = [&](const Path& path) { return path.calls > calls_to_found_; };
    std::reverse(paths_.begin(), std::ranges::find_if(paths_, has_more_calls));
  }

  void Advance(const Path& path) {
    if (literals_.contains(path.position.at.address) || !visited_.insert(path.position).second)
      return;
    const std::optional<DecodedInstruction> instruction = code_.Decode(path.position.at);
    if (!instruction) return;
    if (instruction->literal) literals_.insert(*instruction->literal);
    if (path.calls == 0) Note(*instruction, path.state);
    ForEachSuccessor(*instruction, path.position, path.state,
                     [&](Edge edge, Position to, const AbstractState& state) {
                       if (edge == Edge::kReturn) {
                         Return(state, path.calls);
                       } else if (edge == Edge::kIndirect) {
                         JumpIndirectly(path, *instruction, state);
                       } else if (edge == Edge::kJump && instruction->flow == Flow::kJump &&
                                  landmarks_.is_entry(to.at)) {
                         LeaveByTailCall(state, path.calls);
                       } else if (edge == Edge::kCall) {
                         if (to_first_call_)
                           LeaveByRule(path, landmarks_.rule_at(path.position.at));
                         if (past_calls_) PassCall(path, *instruction, {to, state, path.calls + 1});
                       } else if (instruction->is_syscall) {
                         // exit does not return either.
                         if (past_calls_) paths_.push_back({to, state, path.calls + 1});
                       } else if (!to_landmark_ || edge != Edge::kJump ||
                                  !LeaveByLandmark({to, state, path.calls})) {
                         paths_.push_front({to, state, path.calls});
                       }
                     });
  }

  void PassCall(const Path& path, const DecodedInstruction& call, Path after) {
    const CallEffect effect = callees_.EffectOf(call);
    after.state.ReturnFromCall(effect.kept, effect.popped);
    if (effect.is_trivial && habits_.calls_pc_thunks)
      return paths_.push_front({after.position, after.state, path.calls});
    if (effect.returns) return paths_.push_back(std::move(after));
    LeaveByLandmark(path);
  }

  // Where a path can go no further, a rule from the other direction may finish it.
  bool LeaveByLandmark(const Path& path) {
    return past_calls_ && LeaveByRule(path, landmarks_.rule_at(path.position.at));
  }

  bool LeaveByRule(const Path& path, const Rule* rule) {
    if (rule == nullptr || rule->stop) return false;
    if (rule->own_expressions != nullptr) {
      // A realigned frame hangs from the frame pointer.
      const bool holds =
          path.state[arch_.fp] == Value::Initial(arch_.fp) && rule->Find(arch_.fp) != nullptr;
      if (holds && !found_) found_ = *rule;
      return holds;
    }
    const Value cfa = path.state[rule->cfa_register].Plus(rule->cfa_offset);
    const auto value_at = [&](const Location& location) {
      if (location.is_slot()) return path.state.Load(cfa.Plus(location.operand));
      return location.kind == Location::kInRegister ? path.state[location.operand] : Value{};
    };
    AbstractState caller = path.state;
    for (const Location& saved : rule->saved) caller.Assign(saved.reg, value_at(saved));
    Leave(value_at(rule->return_address), cfa, caller, path.calls);
    return true;
  }

  void Note(const DecodedInstruction& instruction, const AbstractState& state) {
    result_.meets_syscall |= instruction.is_syscall;
    for (const Operation& operation : instruction.operations) {
      result_.saves_link_register |=
          idioms_.SavesLr(operation) && state[arch_.lr] == Value::Initial(arch_.lr);
    }
  }

  // Code that returns with more on the stack is a part of its caller's prologue. Another path may
  // then release the caller's frame, and pass for its own.
  void Return(const AbstractState& state, int calls) {
    const Value sp = state[arch_.sp];
    const bool is_to_caller = !arch_.has_lr() || state[arch_.pc] == ReturnAddressAtEntry(arch_);
    if (calls == 0 && is_to_caller && sp.IsOffsetFrom(arch_.sp) && sp.offset < 0 &&
        !(arch_.has_lr() && state.FindSlot(state[arch_.pc], arch_.sp))) {
      found_ = Rule::Stopping(Stop::kAmbiguousCode);
    }
    Leave(state[arch_.pc], sp, state, calls);
  }

  void LeaveByTailCall(const AbstractState& state, int calls, EvidenceSet why = {}) {
    Leave(state.ReturnAddressOfCallee(), state[arch_.sp].Plus(arch_.pushed_by_call()), state, calls,
          why);
  }

  // POWER keeps LR in the caller's frame, and so may load it after its own has gone. But it may
  // also do that early, before a switch.
  bool RestoresLrLate(const Path& path, const AbstractState& state) const {
    return arch_.linkage_area != 0 && path.calls == 0 &&
           state[arch_.sp] == Value::Initial(arch_.sp) &&
           state[arch_.lr] != Value::Initial(arch_.lr) && idioms_.FollowsEpilogue(path.position.at);
  }

  // An indirect jump may as well be a switch. It is a tail call in a stub, or after an epilogue.
  void JumpIndirectly(const Path& path, const DecodedInstruction& jump,
                      const AbstractState& state) {
    const uint64_t address = path.position.at.address;
    const Value sp = state[arch_.sp];
    const Value return_address = state.ReturnAddressOfCallee();
    if (code_.IsInPlt(address) && code_.JumpsToLazyBinder(address)) {
      const LazyBindingFrame& frame = arch_.lazy_binding;
      Leave(frame.return_address ? state.Load(sp.Plus(*frame.return_address)) : return_address,
            sp.Plus(frame.size), state, path.calls, Evidence::kLazyBinding);
    } else if (code_.IsInPlt(address) || idioms_.JumpsToLoader(address)) {
      LeaveByTailCall(state, path.calls);
    } else if (!habits_.pushes_arguments &&
               (idioms_.IsAfterEpilogue(state) || RestoresLrLate(path, state))) {
      LeaveByTailCall(state, path.calls, Evidence::kTailCall);
    } else if (LeaveByLandmark(path)) {
      return;
    } else if (past_calls_ && idioms_.IsAfterEpilogue(state)) {
      // A pop may only have dropped an argument, so this is less sure than a landmark.
      LeaveByTailCall(state, path.calls, Evidence::kTailCall);
    } else if (path.calls == 0 && sp == Value::Initial(arch_.sp) &&
               return_address == ReturnAddressAtEntry(arch_)) {
      result_.jumps_without_frame_change = true;
      result_.is_veneer |= habits_.veneer_register != kNoRegister && visited_.size() <= 4 &&
                           !jump.operations.empty() &&
                           jump.operations[0].base == habits_.veneer_register;
    }
  }

  void Leave(Value return_address, Value cfa, const AbstractState& state, int calls,
             EvidenceSet why = {}) {
    if (habits_.pushes_arguments) {
      // The CFA is just above a pushed return address. A `ret` that pops more may be returning from
      // a function that pops its arguments, or be the lazy binder's way to jump.
      const Value above =
          return_address.loaded
              ? Value{return_address.base, false, return_address.offset}.Plus(arch_.word_size)
              : Value{};
      if (!past_calls_ && cfa != above) return;
      cfa = above;
    }
    const Rule rule = RuleOfExit(idioms_, return_address, cfa, state).Using(why);
    if (rule.stop) return;
    // An epilogue gets SP from a frame pointer. From anywhere else, it is longjmp that is
    // returning.
    if ((arch_.has_lr() || !rule.return_address.is_slot()) && cfa.base != arch_.sp &&
        !((arch_.callee_saved | habits_.sp_keepers) & Bit(cfa.base)) &&
        !result_.saves_link_register) {
      found_ = Rule::Stopping(Stop::kSwitchingStacks, Evidence::kLongJump);
      return;
    }
    if (!found_) {
      found_ = rule;
      calls_to_found_ = calls;
    } else if (found_->cfa_register == rule.cfa_register && found_->cfa_offset != rule.cfa_offset) {
      found_ = Rule::Stopping(Stop::kAmbiguousCode);
    }
  }

  Callees& callees_;
  const CodeReader& code_;
  const Architecture& arch_;
  const Idioms& idioms_;
  const Habits& habits_;
  const Landmarks& landmarks_;
  const bool to_first_call_;
  const bool past_calls_;
  const bool to_landmark_;
  SearchResult result_;
  std::deque<Path> paths_;
  std::set<Position> visited_;
  std::set<uint64_t> literals_;
  std::optional<Rule> found_;
  int calls_to_found_ = 0;
  int steps_to_found_ = 0;
};

}  // namespace

SearchResult SearchForReturn(Callees& callees, CodeAddress start, bool after_call,
                             SearchDepth depth, const Landmarks& landmarks) {
  const CodeReader& code = callees.code();
  AbstractState state(code.arch());
  const auto search_from = [&](Position position) {
    return Search(callees, depth, landmarks).Run(position, state);
  };
  if (after_call) {
    const std::optional<DecodedInstruction> call = code.CallBefore(start);
    const CallEffect effect = call ? callees.EffectOf(*call) : callees.UsualEffect();
    state.ReturnFromCall(effect.kept, effect.popped);
    return effect.returns ? search_from({start}) : SearchResult{};
  }

  Position position = code.idioms().PositionOfSample(start);
  const std::optional<ConditionalEpilogue> epilogue = code.idioms().FindConditionalEpilogue(start);
  if (!epilogue) return search_from(position);
  // It has either run up to the PC or been skipped, and the walk takes a rule only if the other
  // leads nowhere.
  position.holds = epilogue->condition;
  return {Rule::OneOf(search_from(position).rule, search_from(epilogue->start).rule)
              .Using(Evidence::kConditionalEpilogue)};
}

}  // namespace truestack
