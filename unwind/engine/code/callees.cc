#include "unwind/engine/code/callees.h"

#include <algorithm>
#include <set>

#include "unwind/elf/plt.h"

namespace truestack {
namespace {

constexpr int kMaxSteps = 2000;
constexpr int kTrivialSteps = 4;

// Those that C, POSIX, the Linux Standard Base and the C++ ABIs declare never to return.
bool NeverReturns(std::string_view import) {
  static constexpr std::string_view kNames[] = {"_Exit",
                                                "_Unwind_Resume",
                                                "_ZSt9terminatev",
                                                "__assert_fail",
                                                "__assert_perror_fail",
                                                "__chk_fail",
                                                "__cxa_bad_cast",
                                                "__cxa_bad_typeid",
                                                "__cxa_call_unexpected",
                                                "__cxa_end_cleanup",
                                                "__cxa_rethrow",
                                                "__cxa_throw",
                                                "__cxa_throw_bad_array_new_length",
                                                "__libc_start_main",
                                                "__longjmp_chk",
                                                "__stack_chk_fail",
                                                "_exit",
                                                "_longjmp",
                                                "abort",
                                                "err",
                                                "errx",
                                                "exit",
                                                "longjmp",
                                                "pthread_exit",
                                                "quick_exit",
                                                "siglongjmp",
                                                "thrd_exit",
                                                "verr",
                                                "verrx"};
  const bool is_library_throw = import.starts_with("_ZSt") && import.find("__throw_") < 8;
  return is_library_throw || std::ranges::find(kNames, import) != std::end(kNames);
}

}  // namespace

// Looks for a way out of a function that is its own.
class Callees::Exploration {
 public:
  Exploration(Callees& callees, int depth)
      : callees_(callees), code_(callees.code_), arch_(code_.arch()), depth_(depth) {}

  // Nothing if some path could not be followed to its end.
  std::optional<CallEffect> Run(CodeAddress entry) && {
    paths_.push_back({{entry}, AbstractState(arch_)});
    for (; !paths_.empty() && !found_ && steps_ < kMaxSteps; ++steps_) {
      const Path path = std::move(paths_.back());
      paths_.pop_back();
      Advance(path);
    }
    if (found_ || has_doubt_ || !paths_.empty()) return found_;
    return CallEffect{.returns = false, .kept = 0};
  }

 private:
  struct Path {
    Position position;
    AbstractState state;
    absl::InlinedVector<int32_t, 4> depths_of_calls;
  };

  void Advance(const Path& path) {
    const uint64_t address = path.position.at.address;
    const Value sp = path.state[arch_.sp];
    if (literals_.contains(address) || !visited_.emplace(path.position, sp.offset).second) return;
    if (code_.IsInPlt(address)) {
      if (!NeverReturns(callees_.ImportAt(address))) Leave(path, path.state, sp, 0);
      return;
    }
    const std::optional<DecodedInstruction> instruction = code_.Decode(path.position.at);
    // Unless it is data after a call, the instruction is newer than the decoder.
    has_doubt_ |=
        !instruction && (!code_.habits().has_data_among_code || path.depths_of_calls.empty());
    if (!instruction || code_.idioms().UsesLostLr(*instruction, path.state)) return;
    if (instruction->literal) literals_.insert(*instruction->literal);
    is_straight_ &= instruction->condition == kAlways && instruction->if_then == 0 &&
                    (instruction->flow == Flow::kNext || instruction->flow == Flow::kReturn);

    const auto go_on = [&](Edge edge, Position to, const AbstractState& state) {
      if (edge == Edge::kCall) return PassCall(*instruction, {to, state, path.depths_of_calls});
      if (edge != Edge::kReturn && edge != Edge::kIndirect)
        return paths_.push_back({to, state, path.depths_of_calls});
      if (path.depths_of_calls.empty() && HasLeftStack(state)) return;
      if (edge == Edge::kIndirect) {
        has_doubt_ = true;
      } else if (code_.habits().pushes_arguments) {
        Leave(path, state, sp, state[arch_.sp].offset - arch_.pushed_by_call());
      } else {
        Leave(path, state, state[arch_.sp], 0);
      }
    };
    ForEachSuccessor(*instruction, path.position, path.state, go_on);
  }

  void PassCall(const DecodedInstruction& call, Path after) {
    const CallEffect effect = callees_.EffectOf(call, depth_);
    if (!effect.returns) return;
    if (!effect.is_trivial) after.depths_of_calls.push_back(after.state[arch_.sp].offset);
    after.state.ReturnFromCall(effect.kept, effect.popped);
    paths_.push_back(std::move(after));
  }

  // As in longjmp: no register leads back to the caller's frame.
  bool HasLeftStack(const AbstractState& state) const {
    if (state[arch_.pc] == ReturnAddressAtEntry(arch_)) return false;
    for (const int reg : {arch_.sp, arch_.fp}) {
      if (state[reg] == Value::Initial(reg) || state[reg].IsOffsetFrom(arch_.sp) ||
          state[reg].base == Value::kAlignedSp)
        return false;
    }
    return true;
  }

  void Leave(const Path& path, const AbstractState& after, Value sp, int32_t popped) {
    if (sp != Value::Initial(arch_.sp)) {
      // The function after a call that never returns leaves SP as that call found it.
      const auto& depths = path.depths_of_calls;
      has_doubt_ |=
          !sp.IsOffsetFrom(arch_.sp) || std::ranges::find(depths, sp.offset) == depths.end();
      return;
    }
    found_ = callees_.UsualEffect();
    found_->popped = popped;
    found_->is_trivial = is_straight_ && steps_ < kTrivialSteps;
    if (!found_->is_trivial) return;
    // PC thunks follow no calling convention, and their callers count on that.
    found_->kept = 0;
    for (int reg = 0; reg < kMaxRegisters; ++reg) {
      if (reg != arch_.lr && after[reg] == Value::Initial(reg)) found_->kept |= Bit(reg);
    }
  }

  Callees& callees_;
  const CodeReader& code_;
  const Architecture& arch_;
  const int depth_;
  std::vector<Path> paths_;
  std::set<std::pair<Position, int32_t>> visited_;
  std::set<uint64_t> literals_;
  int steps_ = 0;
  bool is_straight_ = true;
  bool has_doubt_ = false;
  std::optional<CallEffect> found_;
};

std::string_view Callees::ImportAt(uint64_t address) {
  if (!code_.IsInPlt(address)) return {};
  if (!imports_) {
    imports_.emplace();
    for (const PltStub& stub : FindPltStubs(code_.file())) {
      (*imports_)[stub.start] = stub.slot.name;
      imports_->try_emplace(stub.end);
    }
  }
  const auto after = imports_->upper_bound(address);
  return after == imports_->begin() ? std::string_view() : std::prev(after)->second;
}

CallEffect Callees::EffectOf(const DecodedInstruction& call, int depth) {
  CallEffect effect = UsualEffect();
  if (call.is_inlined) return {.is_trivial = true, .kept = ~call.clobbered};
  // What it does to SP is not known, as the decoder says.
  if (call.links_in_alternate)
    return {.is_trivial = true, .kept = effect.kept | code_.arch().lr_mask()};
  if (call.calls_saver) return {.kept = ~code_.arch().lr_mask()};
  if (call.targets.empty()) return effect;
  const CodeAddress entry = call.targets[0];
  effect.returns = !NeverReturns(ImportAt(entry.address));
  if (depth == 0 || code_.IsInPlt(entry.address)) return effect;
  if (const auto found = effects_.find({entry, depth}); found != effects_.end())
    return found->second;
  // Taking the callee's own calls to return is far quicker, and nearly always settles it.
  std::optional<CallEffect> explored = Exploration(*this, 0).Run(entry);
  if ((!explored || !explored->returns) && depth > 1)
    explored = Exploration(*this, depth - 1).Run(entry);
  return effects_[{entry, depth}] = explored.value_or(effect);
}

}  // namespace truestack
