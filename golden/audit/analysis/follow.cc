#include "golden/audit/analysis/follow.h"

#include <algorithm>
#include <queue>
#include <set>

#include "golden/audit/analysis/path_judge.h"
#include "golden/audit/modules/rechecks.h"

namespace truestack::audit {
namespace {

constexpr uint64_t kLargestFunction = 1 << 22;
// Joins only lose facts, so an instruction is passed a few times at most. This is for the rest.
constexpr size_t kMostStepsForEachByte = 64;
constexpr size_t kMostDispatches = 4;

class Follower {
 public:
  // `literals` are words of data among the code. It adds those that it finds.
  Follower(AuditedModule& module, InstructionCache& cache, const Function& function,
           const std::vector<TableRow>& rows, std::set<uint64_t>& literals)
      : module_(module),
        code_(module.code()),
        arch_(module.arch()),
        kept_(KeptRegisters::Of(arch_)),
        cache_(cache),
        bytes_(code_.BytesAt(function.start)),
        function_(function),
        rows_(rows),
        watched_(rows.size()),
        row_at_calls_(module.RowForCallAt(function.start)),
        literals_(literals),
        index_(function.end - function.start),
        steps_left_(kMostStepsForEachByte * index_.size()) {
    leaders_.reserve(index_.size() / 24 + 2);
    result_.instructions.reserve(index_.size() / 3);
  }

  // Nothing if it took data for code, which the next try will not.
  std::optional<FollowedFunction> Run(CodeAddress entry, PathState state) && {
    Reach({entry}, state);
    Settle();
    result_.is_whole = !is_unsure_ && FillHoles(entry.thumb);
    if (ran_into_data_) return std::nullopt;
    if (is_unsure_) return FollowedFunction();
    result_.returns = judge_.returns();
    result_.not_kept = std::move(judge_).Finish(function_.is_private(), result_.lapses);
    for (size_t offset = 0; offset < index_.size();
         offset += std::max<int>(index_[offset].size, 1)) {
      const Step& step = index_[offset];
      if (step.was_judged) result_.instructions.push_back(function_.start + offset);
      result_.is_whole &= step.was_judged || !step.was_reached();
    }
    result_.is_sure = true;
    return std::move(result_);
  }

 private:
  struct Step {
    const Meaning* meaning = nullptr;
    uint32_t leader = 0;  // One more than the place of the last that starts here, or 0.
    uint8_t size = 0;     // If it was reached.
    bool was_judged = false;

    bool was_reached() const { return size != 0; }
  };

  // Where paths meet. On 32-bit Arm, several may start at one instruction.
  struct Leader {
    Leader(Position at, uint32_t before, const PathState& first)
        : position(at), previous(before), state(first) {}

    Position position;
    uint32_t previous;
    PathState state;
    bool is_pending = false;
  };

  bool IsInside(uint64_t address) const { return address - function_.start < index_.size(); }

  Step& StepAt(CodeAddress at) {
    const uint64_t offset = at.address - function_.start;
    Step& step = index_[offset];
    if (step.meaning == nullptr)
      step.meaning = &cache_.At(at, bytes_.subspan(std::min(offset, bytes_.size())));
    return step;
  }

  // One more than its place, or 0.
  uint32_t LeaderAt(Position position) const {
    uint32_t number = index_[position.at.address - function_.start].leader;
    while (number != 0 && leaders_[number - 1].position != position)
      number = leaders_[number - 1].previous;
    return number;
  }

  const TableRow* RowAt(uint64_t address) const {
    if (rows_.empty()) return nullptr;
    return &std::ranges::upper_bound(rows_, address, {}, &TableRow::start)[-1];
  }

  const Watched& WatchedBy(const TableRow& row) {
    std::optional<Watched>& watched = watched_[&row - rows_.data()];
    return watched ? *watched : watched.emplace(Watched::By(row, arch_));
  }

  // Each way into an instruction is judged before it is joined with the others.
  void Reach(Position position, PathState& state) {
    state.ForgetScratch();
    const uint64_t address = position.at.address;
    const TableRow* sound = state.sound_row;
    if (rows_.empty() || (sound != nullptr && address >= sound->start && address < sound->end))
      return Join(position, state);
    PathState judged = state;
    judge_.JudgeAt(address, *RowAt(address), judged, PathJudge::kBefore);
    Join(position, judged);
  }

  void Join(Position position, const PathState& state) {
    uint32_t number = LeaderAt(position);
    if (number == 0) {
      uint32_t& last = index_[position.at.address - function_.start].leader;
      leaders_.emplace_back(position, last, state);
      number = last = leaders_.size();
    } else if (!leaders_[number - 1].state.Join(state)) {
      return;
    }
    if (!std::exchange(leaders_[number - 1].is_pending, true))
      pending_.emplace(position.at.address, number);
  }

  void Settle() {
    while (!pending_.empty() && !is_unsure_) {
      Leader& leader = leaders_[pending_.top().second - 1];
      pending_.pop();
      leader.is_pending = false;
      Trace(leader.position, leader.state);
    }
  }

  void Doubt(const PathState& state) {
    (state.rests_on_table && is_in_hole_ ? is_hole_data_ : is_unsure_) = true;
  }

  // Up to the next jump, or the next instruction that one leads to.
  void Trace(Position position, PathState state) {
    const TableRow* row = RowAt(position.at.address);
    if (row != nullptr && row != state.sound_row) judge_.Learn(*row, state);
    bool can_judge = row == nullptr || CanBeJudged(row->rule, arch_);
    for (bool after_call = false;;) {
      const uint64_t address = position.at.address;
      Step& step = StepAt(position.at);
      const Meaning& meaning = *step.meaning;
      if (steps_left_-- == 0) is_unsure_ = true;
      if (is_unsure_ || IsLiteral(address)) return;
      // Most instructions need nothing but to be run.
      if (row != nullptr && row == state.sound_row && !after_call && meaning.is_plain &&
          !meaning.signing && position.if_then == 0 && address + meaning.size < row->end &&
          !WatchedBy(*row).IsSetBy(meaning) && (&step)[meaning.size].leader == 0) {
        step.size = meaning.size;
        step.was_judged = true;
        state.Execute(meaning);
        position = {{address + meaning.size, position.at.thumb}};
        continue;
      }
      if (!meaning.instruction) {
        if (!after_call || !code_.habits().has_data_among_code) Doubt(state);
        return;
      }
      const DecodedInstruction& instruction = *meaning.instruction;
      if (row != nullptr ? row->rule.stop == Stop::kOutermost
                         : code_.idioms().UsesLostLr(instruction, state.machine))
        return;
      step.size = instruction.size;
      step.was_judged = can_judge;
      if (instruction.literal) NoteLiteral(*instruction.literal);

      const bool may_spoil =
          row != nullptr && (meaning.signing || WatchedBy(*row).IsSetBy(meaning) ||
                             (instruction.flow == Flow::kCall && MayRestOnScratch(*row)));
      if (may_spoil) state.sound_row = nullptr;
      if (!Run(meaning, position, row, state)) return;
      after_call = instruction.flow == Flow::kCall ||
                   (after_call && (instruction.is_padding || RestoresToc(instruction)));
      if (!IsInside(position.at.address)) {
        result_.runs_past_end |= !after_call && !instruction.is_syscall && !is_in_hole_;
        return;
      }
      const uint64_t next = position.at.address;
      const TableRow* next_row = row == nullptr || next < row->end ? row : RowAt(next);
      if (after_call && !MayFollowCall(position, next_row != row ? next_row : nullptr, state))
        return;
      if (index_[next - function_.start].leader != 0) return Reach(position, state);
      if (next_row != row) can_judge = CanBeJudged(next_row->rule, arch_);
      if (next_row != state.sound_row && row != nullptr &&
          (may_spoil || next_row != row || state.wrong != 0 || state.suspected != 0))
        judge_.JudgeAt(next, *next_row, state, PathJudge::kBefore,
                       MovesCfa(meaning, *row, *next_row));
      row = next_row;
    }
  }

  // On ppc64le, it follows even a call that never returns.
  bool RestoresToc(const DecodedInstruction& instruction) const {
    constexpr int kToc = 2;
    return arch_.linkage_area > 0 && instruction.operations.size() == 1 && instruction.Sets(kToc);
  }

  // On ppc64le, GCC puts a jump table right after its jump. No instruction looks like an entry.
  bool FollowTableAt(uint64_t start, PathState& state) {
    uint64_t entry = start;
    for (ByteReader in(code_.BytesAt(start), arch_.byte_order); IsInside(entry); entry += 4) {
      const uint64_t target = start + in.S32();
      if (!IsInside(target) || target % 4 != 0 || (target >= start && target <= entry)) break;
      literals_.insert(entry);
      Reach({{target}}, state);
    }
    return entry != start;
  }

  bool IsLiteral(uint64_t address) const {
    return !literals_.empty() && literals_.contains(address & ~uint64_t{3});
  }

  void NoteLiteral(uint64_t literal) {
    for (const uint64_t half : {literal & ~uint64_t{3}, (literal & ~uint64_t{3}) + 2}) {
      ran_into_data_ |=
          IsInside(half) && index_[half - function_.start].was_reached() && !IsLiteral(literal);
    }
    literals_.insert(literal & ~uint64_t{3});
  }

  // Whether it changes, by some amount, the register that both rows count the CFA from. A copy or a
  // load may instead be a change of stacks.
  static bool MovesCfa(const Meaning& meaning, const TableRow& before, const TableRow& after) {
    const Rule& rule = before.rule;
    const DecodedInstruction& instruction = *meaning.instruction;
    const auto replaces = [&](const Operation& one) {
      return one.kind == Operation::kLoad || (one.kind == Operation::kAdd && one.base != one.reg);
    };
    return !rule.cfa_is_expression && !after.rule.cfa_is_expression &&
           rule.cfa_register < kMaxRegisters && rule.cfa_register == after.rule.cfa_register &&
           rule.cfa_offset == after.rule.cfa_offset && instruction.flow == Flow::kNext &&
           meaning.effects.is_known && (meaning.sets & Bit(rule.cfa_register)) &&
           std::ranges::none_of(instruction.operations, replaces);
  }

  // Returns whether control may go on to the next instruction. If so, it leaves the position and
  // the state as they are there.
  bool Run(const Meaning& meaning, Position& position, const TableRow* row, PathState& state) {
    const DecodedInstruction& instruction = *meaning.instruction;
    const Position here = position;
    position = {{here.at.address + instruction.size, here.at.thumb},
                instruction.if_then != 0 ? instruction.if_then : here.NextIfThen()};
    const uint8_t condition = here.ConditionOf(instruction);
    if (condition >= kAlways) {
      judge_.Execute(meaning, state);
      return meaning.is_plain || Branch(meaning, here.at.address, row, state);
    }
    // A conditional epilogue runs as a whole or not at all, so a path keeps to its choice.
    const uint8_t opposite = condition ^ 1;
    const bool has_next = IsInside(position.at.address);
    if (here.holds != condition && has_next)
      Reach({position.at, position.if_then, opposite}, state);
    if (here.holds == opposite) return false;
    judge_.Execute(meaning, state);
    if (instruction.flow == Flow::kNext) position.holds = condition;
    if (Branch(meaning, here.at.address, row, state) && has_next) Reach(position, state);
    return false;
  }

  // Follows the ways out of an instruction that has run. Returns whether the next is one.
  bool Branch(const Meaning& meaning, uint64_t address, const TableRow* row, PathState& state) {
    const DecodedInstruction& instruction = *meaning.instruction;
    const Flow flow = instruction.flow == Flow::kBranch ? instruction.taken : instruction.flow;
    const bool goes_on = instruction.flow == Flow::kBranch || flow == Flow::kNext;
    if (flow == Flow::kCall) {
      if (!goes_on) return PassCall(instruction, address, row, state);
      // What the call leaves is no more than was known without it.
      PassCall(instruction, address, row, state);
    } else if (flow == Flow::kReturn || flow == Flow::kIndirectJump) {
      const bool may_have_table = flow == Flow::kIndirectJump && arch_.linkage_area > 0 && !goes_on;
      if (!may_have_table || !FollowTableAt(address + instruction.size, state))
        Leave(instruction, flow, state);
    } else {
      for (const CodeAddress& decoded : instruction.targets) {
        const CodeAddress target = meaning.Target(decoded, address);
        if (IsInside(target.address)) Reach({target}, state);
        if (!IsInside(target.address)) JumpOut(instruction, target.address, state);
      }
    }
    return goes_on;
  }

  bool MayRestOnScratch(const TableRow& row) {
    return (WatchedBy(row).general & ~arch_.callee_saved & ~Bit(arch_.sp)) != 0 ||
           arch_.word_size == 4;
  }

  // Returns whether it may return.
  bool PassCall(const DecodedInstruction& call, uint64_t address, const TableRow* row,
                PathState& state) {
    result_.calls = true;
    // Looking into the callee is slow, and a table shows well enough where a call does not return.
    const bool looks = call.calls_saver || row == nullptr || arch_.word_size == 4;
    const CallEffect effect =
        looks ? module_.callees().EffectOf(call) : module_.callees().UsualEffect();
    state.machine.ReturnFromCall(effect.is_trivial || call.calls_saver ? effect.kept
                                                                       : arch_.callee_saved);
    const bool may_rest_on_scratch = row != nullptr && MayRestOnScratch(*row);
    if (row != nullptr && !effect.is_trivial && (state.wrong != 0 || may_rest_on_scratch))
      judge_.JudgeAt(address, *row, state, PathJudge::kDuringCall);
    if (may_rest_on_scratch && !effect.is_trivial && !call.calls_saver && FollowsAbi(call, address))
      judge_.JudgeScratch(address, *row, state);
    if (row_at_calls_) judge_.JudgeAt(address, *row_at_calls_, state, PathJudge::kInTableForCalls);
    if (effect.popped != 0)
      state.machine.Assign(arch_.sp, state.machine[arch_.sp].Plus(effect.popped));
    return effect.returns;
  }

  // A private helper may promise to keep any register, as i686's system call does.
  bool FollowsAbi(const DecodedInstruction& call, uint64_t address) const {
    constexpr uint8_t kGsPrefix = 0x65;
    if (call.targets.empty()) return arch_.has_lr() || code_.BytesAt(address).front() != kGsPrefix;
    const Function* callee = module_.FunctionAt(call.targets[0].address);
    return callee != nullptr &&
           (!callee->is_private() || !module_.callees().ImportAt(call.targets[0].address).empty());
  }

  // After a call that never returns comes some other block, with a frame of its own. `new_row` is
  // null unless one starts there.
  bool MayFollowCall(Position next, const TableRow* new_row, const PathState& state) const {
    if (new_row != nullptr && !judge_.Suits(*new_row, state)) return false;
    const uint32_t known = LeaderAt(next);
    if (known == 0) return true;
    const Value sp = leaders_[known - 1].state.machine[arch_.sp];
    return !sp.known() || !state.machine[arch_.sp].known() || sp == state.machine[arch_.sp];
  }

  // A way out that makes no sense shows that the analysis has gone wrong, or that the function
  // changes stacks on purpose.
  void Leave(const DecodedInstruction& instruction, Flow flow, const PathState& state) {
    const Value sp = state.machine[arch_.sp];
    const bool is_on_stack = sp.IsOffsetFrom(arch_.sp) || sp.IsOffsetFrom(Value::kAlignedSp);
    if (sp.known() && !is_on_stack && !(sp.loaded && sp.base == arch_.sp)) is_unsure_ = true;
    if (!is_on_stack && (state.wrong & (kFrameItems | Bit(kept_.ItemOf(arch_.sp)))))
      is_unsure_ = true;
    if (flow == Flow::kIndirectJump) {
      if (!state.machine.HasFrame()) judge_.NoteReturn(state);
      if (state.machine.HasFrame() && dispatches_.size() < kMostDispatches)
        dispatches_.push_back(state);
      return;
    }
    const Value pc = state.machine[arch_.pc];
    // On x86 the return itself pops its address, and perhaps some arguments.
    const bool is_balanced = sp == Value::Initial(arch_.sp).Plus(
                                       arch_.has_lr() ? 0 : instruction.operations.back().offset);
    const bool is_astray =
        (pc.known() && pc != ReturnAddressAtEntry(arch_)) || (is_on_stack && !is_balanced);
    if (is_astray && !state.rests_on_table) is_unsure_ = true;
    if (!is_astray) judge_.NoteReturn(state);
  }

  void JumpOut(const DecodedInstruction& jump, uint64_t address, const PathState& state) {
    const Function* other = module_.FunctionAt(address);
    // Such as _restgpr0_N, which ends the function for it.
    if (other != nullptr && other->is_toolchains && other->stubs.empty()) return;
    const bool links = jump.clobbered != 0;
    const bool is_call = other == nullptr || other->is_toolchains || links;
    const std::optional<TableRow> row = is_call ? std::nullopt : module_.RowAt(address);
    if (!row || (address == other->start && other->may_be_called() && IsRowOfEntry(*row, arch_))) {
      if (!state.machine.HasFrame()) judge_.NoteReturn(state);
    } else if (!rows_.empty()) {
      judge_.JudgeBeyond(address, *row, state);
    }
  }

  // Code that no path reaches is a case of a jump table, or a landing pad. Its rows must still
  // agree with each other, and with those of the code that it joins.
  // Returns whether none is left.
  bool FillHoles(bool thumb) {
    if (rows_.empty()) return false;
    bool is_whole = is_in_hole_ = true;
    for (uint64_t address = function_.start; address < function_.end && !is_unsure_;) {
      if (IsLiteral(address)) {
        address = (address & ~uint64_t{3}) + 4;
        continue;
      }
      const Step& step = StepAt({address, thumb});
      if (step.was_reached()) {
        address += step.size;
        continue;
      }
      const std::optional<DecodedInstruction>& instruction = step.meaning->instruction;
      if (!instruction) return false;
      if (!instruction->is_padding && instruction->flow != Flow::kTrap) {
        if (code_.habits().has_data_among_code || !FillHole(address)) return false;
        is_whole &= step.was_reached();
      }
      address += instruction->size;
    }
    return is_whole;
  }

  // False if the straightest way on from `address` shows that SP is not as the state has it.
  bool MayReturn(uint64_t address, const PathState& state) {
    constexpr int kMostSteps = 200;
    AbstractState machine = state.machine;
    for (int steps = 0;
         steps < kMostSteps && IsInside(address) && machine[arch_.sp].IsOffsetFrom(arch_.sp);
         ++steps) {
      if (const uint32_t known = LeaderAt({{address}})) {
        const Value there = leaders_[known - 1].state.machine[arch_.sp];
        return !there.known() || there == machine[arch_.sp];
      }
      const Meaning& meaning = *StepAt({address}).meaning;
      const std::optional<DecodedInstruction>& instruction = meaning.instruction;
      if (!instruction) break;
      const Flow flow = instruction->flow;
      if (flow == Flow::kReturn && !arch_.has_lr()) return !machine.HasFrame();
      machine.Execute(*instruction);
      if (flow == Flow::kReturn) return !machine.HasFrame() || !machine[arch_.sp].known();
      if (flow != Flow::kNext && flow != Flow::kBranch && flow != Flow::kJump) break;
      address = flow == Flow::kJump ? meaning.Target(instruction->targets.front(), address).address
                                    : address + instruction->size;
    }
    return true;
  }

  // Returns false if it seems to be data.
  bool FillHole(uint64_t address) {
    const TableRow& row = *RowAt(address);
    // A case of a jump table goes on from where the jump was.
    const auto is_start = [&](const PathState& one) {
      return judge_.Suits(row, one) && MayReturn(address, one);
    };
    auto dispatch = std::ranges::find_if(dispatches_, is_start);
    std::optional<PathState> state =
        dispatch != dispatches_.end() ? *dispatch : PathState::FromRow(row, arch_);
    if (state && dispatch == dispatches_.end() && !MayReturn(address, *state)) {
      // The row is wrong, and cannot say how.
      dispatch = std::ranges::find_if(
          dispatches_, [&](const PathState& one) { return MayReturn(address, one); });
      state = dispatch != dispatches_.end() ? std::optional(*dispatch) : std::nullopt;
    }
    if (!state) return true;
    state->rests_on_table = true;
    const PathJudge::Mark before = judge_.mark();
    Reach({{address}}, *state);
    Settle();
    if (!is_hole_data_) return true;
    judge_.GoBackTo(before);
    return false;
  }

  AuditedModule& module_;
  const CodeReader& code_;
  const Architecture& arch_;
  const KeptRegisters& kept_;
  InstructionCache& cache_;
  const Bytes bytes_;
  const Function& function_;
  const std::vector<TableRow>& rows_;
  std::vector<std::optional<Watched>> watched_;
  const std::optional<TableRow> row_at_calls_;
  std::set<uint64_t>& literals_;

  std::vector<Step> index_;  // By offset.
  size_t steps_left_;
  std::vector<Leader> leaders_;
  using Pending = std::pair<uint64_t, uint32_t>;
  std::priority_queue<Pending, std::vector<Pending>, std::greater<>> pending_;  // By address.
  std::vector<PathState> dispatches_;  // At jumps through a register, within a frame.

  PathJudge judge_{arch_, row_at_calls_.has_value()};
  FollowedFunction result_;
  bool is_unsure_ = false;
  bool ran_into_data_ = false;
  bool is_in_hole_ = false;
  bool is_hole_data_ = false;
};

}  // namespace

FollowedFunction Follow(AuditedModule& module, InstructionCache& cache, const Function& function) {
  cache.StartRound();
  constexpr int kMostPasses = 8;
  const Architecture& arch = module.arch();
  const Readings readings = module.ReadingsAt(function.start);
  if (function.is_bare || function.end - function.start > kLargestFunction || readings.size() != 1)
    return {};
  const std::vector<TableRow> rows = module.RowsOf(function);
  std::set<uint64_t> literals;
  CodeAddress entry = readings.front();
  const auto follow = [&](const PathState& state) {
    for (int pass = 0; pass < kMostPasses; ++pass) {
      if (auto result = Follower(module, cache, function, rows, literals).Run(entry, state))
        return *std::move(result);
    }
    return FollowedFunction();
  };
  // A landing pad cannot be at offset 0, so GCC puts a nop before one that starts a cold part.
  if (const auto first = module.code().Decode(entry);
      first && first->is_padding && rows.size() > 1 &&
      rows[1].start == entry.address + first->size &&
      !(function.starts_symbol() && function.may_be_called())) {
    entry.address = rows[1].start;
    const std::optional<PathState> state = PathState::FromRow(rows[1], arch);
    return state ? follow(*state) : FollowedFunction();
  }
  if (rows.empty() || IsRowOfEntry(rows.front(), arch))
    return function.may_be_called() || !rows.empty() ? follow(PathState(arch)) : FollowedFunction();
  if (!CanBeJudged(rows.front().rule, arch)) return {};
  // Either the first row is wrong, or the function is entered with a frame.
  if (function.starts_symbol() && function.may_be_called() &&
      !HasOwnLinkRegister(rows.front(), arch)) {
    const Rule& rule = rows.front().rule;
    const bool claims_no_frame =
        !rule.cfa_is_expression && rule.cfa_register == arch.sp &&
        rule.cfa_offset == arch.pushed_by_call() + arch.register_save_area &&
        rule.return_address.kind != Location::kUndefined;
    FollowedFunction called = follow(PathState(arch));
    if (called.returns || (called.is_sure && claims_no_frame)) return called;
  }
  const std::optional<PathState> state = PathState::FromRow(rows.front(), arch);
  return state ? follow(*state) : FollowedFunction();
}

}  // namespace truestack::audit
