#include "generators/recorder/tracing/call_tracker.h"

namespace truestack {

using Effect = Instruction::Effect;

CallTracker::CallTracker(TracedProcess& process, const Machine& machine)
    : process_(process),
      machine_(machine),
      arch_(machine.arch()),
      sp_register_(arch_.DwarfRegister(arch_.sp).gdb),
      lr_register_(arch_.has_lr() ? arch_.DwarfRegister(arch_.lr).gdb : kNoRegister),
      stack_(process.shadow(), arch_.has_lr() ? 0 : arch_.word_size, ReadSp()) {}

ControlState CallTracker::ReadState(const Instruction& instruction) const {
  ControlState state = {.pc = instruction.address, .sp = ReadSp()};
  if (arch_.has_lr()) state.lr = ReadLr();
  if (instruction.starts_handler && process_.target().signal_number_register != kNoRegister) {
    state.first_argument = machine_.ReadRegister(process_.target().signal_number_register);
  }
  return state;
}

uint64_t CallTracker::ReturnAddress(const ControlState& entry) const {
  return arch_.has_lr() ? entry.lr : machine_.ReadWord(entry.sp).value_or(0);
}

void CallTracker::Arrive(const ControlState& state, bool may_be_signal) {
  if (may_be_signal && EnterHandler(state)) return;
  if (previous_ == nullptr) {
    // A handler can change where the thread resumes.
    if (resumed_pc_ != 0 && state.pc != resumed_pc_) stack_.Jump(resumed_pc_, state.pc, state.sp);
  } else if (WasCall(state)) {
    stack_.Call(previous_->call_site, previous_->next, state.sp);
  } else if (state.pc != previous_->next && state.pc != previous_->address) {
    stack_.Jump(previous_->address, state.pc, state.sp);
  }
}

// A program may also call its handler, or jump to it. Only a delivery comes with a return address
// that no instruction accounts for.
bool CallTracker::EnterHandler(const ControlState& entry) {
  const uint64_t return_address = ReturnAddress(entry);
  if (previous_ != nullptr && return_address == previous_->next) return false;
  if (stack_.IsTailCall(return_address, entry.sp)) return false;
  const std::lock_guard lock(process_.space());
  const std::optional<ControlState> interrupted =
      process_.signal_frames().Interrupted(machine_, entry);
  if (!interrupted) return false;
  process_.NoteTrampoline(machine_, return_address);
  // The last instruction's outcome is in the signal frame. So is another signal that came first.
  Arrive(*interrupted, /*may_be_signal=*/true);
  stack_.EnterHandler(interrupted->pc, interrupted->sp, return_address, entry.sp);
  return true;
}

bool CallTracker::WasCall(const ControlState& after) {
  // It faulted, or repeats.
  if (after.pc == previous_->address) return false;
  if (previous_->fetches_pc) return false;
  // On Arm a call can be conditional, so each move is judged by itself.
  const bool judge_by_lr = arch_.has_lr() && after.pc != previous_->next;
  if (judge_by_lr && after.lr == previous_->next) {
    previous_->effect.store(Effect::kCall, std::memory_order_relaxed);
    return true;
  }
  if (before_) {
    const bool is_call = ShowsCall(*before_, after);
    previous_->effect = is_call ? Effect::kCall : Effect::kNoCall;
    previous_->calls_next = is_call && after.pc == previous_->next;
  }
  return arch_.has_lr() ? previous_->calls_next.load() : previous_->effect == Effect::kCall;
}

// A call leaves the address that follows it in LR, or pushes it.
bool CallTracker::ShowsCall(const ControlState& before, const ControlState& after) const {
  const uint64_t next = previous_->next;
  if (arch_.has_lr()) return after.lr == next && before.lr != next;
  if (after.sp != before.sp - arch_.word_size || ReturnAddress(after) != next) return false;
  const auto opcode = static_cast<char>(ByteReader(machine_.Memory(next, 1)).U8());
  return after.pc != next || process_.target().pop_opcodes.find(opcode) == std::string_view::npos;
}

void CallTracker::OnNewStack() {
  stack_.StartOver(ReadSp());
  previous_ = nullptr;
  expected_ = kLookAtNext;
  resumed_pc_ = 0;
}

void CallTracker::OnSigreturn() {
  resumed_pc_ = stack_.Sigreturn();
  previous_ = nullptr;
  expected_ = kLookAtNext;
}

}  // namespace truestack
