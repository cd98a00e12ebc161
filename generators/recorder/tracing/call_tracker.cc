#include "generators/recorder/tracing/call_tracker.h"

namespace truestack {

using Effect = Instruction::Effect;

CallTracker::CallTracker(TracedProcess& process, const Machine& machine)
    : process_(process),
      machine_(machine),
      arch_(machine.arch()),
      word_size_(arch_.word_size),
      sp_(Locate(arch_.sp)),
      lr_(arch_.has_lr() ? Locate(arch_.lr) : HotRegister()),
      stack_(process.shadow(), *this, arch_.has_lr() ? 0 : arch_.word_size, ReadSp()) {}

CallTracker::HotRegister CallTracker::Locate(int dwarf) const {
  const int gdb = arch_.DwarfRegister(dwarf).gdb;
  return {gdb, machine_.HomeOf(gdb)};
}

bool CallTracker::IsInMemory(uint64_t code_address, AddressRange memory) const {
  // Compilers save a return address at one end of the frame or the other.
  constexpr uint64_t kEndSize = 512;
  if (memory.empty()) return false;
  if (memory.end - memory.start > 2 * kEndSize) {
    return IsInMemory(code_address, {memory.end - kEndSize, memory.end}) ||
           IsInMemory(code_address, {memory.start, memory.start + kEndSize});
  }
  ByteReader words(machine_.Memory(memory.start, memory.end - memory.start), arch_.byte_order);
  while (!words.done() && words.ok()) {
    if ((words.Word(arch_.word_size) & arch_.code_address_mask) == code_address) return true;
  }
  return false;
}

bool CallTracker::IsInRegister(uint64_t code_address) const {
  const uint64_t sp = ReadSp();
  return IsInMemory(code_address, {sp, sp + arch_.linkage_area}) ||
         std::ranges::any_of(arch_.registers, [&](const Register& reg) {
           return reg.dwarf != kNoRegister && reg.dwarf != arch_.pc && reg.gdb != kNoRegister &&
                  (machine_.ReadRegister(reg.gdb) & arch_.code_address_mask) == code_address;
         });
}

uint64_t CallTracker::CodeAddressAt(uint64_t place) const {
  return machine_.ReadWord(place).value_or(0) & arch_.code_address_mask;
}

ControlState CallTracker::ReadState(const Instruction& instruction) const {
  ControlState state = {.pc = instruction.address, .sp = ReadSp()};
  if (arch_.has_lr()) state.lr = ReadLr();
  if (instruction.starts_handler && process_.target().signal_number_register != kNoRegister) {
    state.first_argument = machine_.ReadRegister(process_.target().signal_number_register);
  }
  return state;
}

uint64_t CallTracker::ReturnAddress(const ControlState& entry) const {
  return arch_.has_lr() ? entry.lr : CodeAddressAt(entry.sp);
}

void CallTracker::Arrive(const ControlState& state, bool may_be_signal) {
  if (may_be_signal && EnterHandler(state)) return;
  if (block_ != nullptr && block_->unfinished != 0) [[unlikely]]
    NoteCutBlock(state.pc);
  if (previous_ == nullptr) {
    // A handler can change where the thread resumes.
    const std::optional<TrueFrame> resumed = std::exchange(resumed_, std::nullopt);
    if (resumed && state.pc != resumed->address)
      stack_.Redirect(*resumed, state.pc, state.sp, state.lr);
  } else if (WasCall(state)) {
    stack_.Call(previous_->site, previous_->next, state.sp, previous_->has_own_link);
  } else if (state.pc != previous_->next && state.pc != previous_->address) {
    const bool is_return = previous_->returns.load(std::memory_order_relaxed);
    stack_.Jump({previous_->site, previous_->address, state.pc, state.sp, state.lr, is_return});
  }
}

// An instruction inside the block has faulted, or QEMU has left the block to run it by itself.
void CallTracker::NoteCutBlock(uint64_t pc) {
  const std::span<Instruction* const> all = std::exchange(block_, nullptr)->instructions();
  const auto stopped = std::ranges::find(all, pc, &Instruction::address);
  if (previous_ != all.back() || stopped == all.end()) return;
  // Only a trap that is reported after its instruction can leave the PC at the last one.
  previous_ = stopped + 1 == all.end() ? stopped[-1] : *stopped;
  unrun_ = {std::ranges::find(all, previous_) + 1, all.end()};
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
  stack_.EnterHandler(
      {interrupted->pc, interrupted->sp, interrupted->pc_slot, interrupted->sp_slot},
      return_address, entry.sp);
  return true;
}

bool CallTracker::WasCall(const ControlState& after) {
  // It faulted, or repeats.
  if (after.pc == previous_->address) return false;
  if (previous_->fetches_pc) return false;
  if (previous_->has_own_link) {
    previous_->effect.store(Effect::kCall, std::memory_order_relaxed);
    return true;
  }
  // On Arm a call can be conditional, so each move is judged by itself.
  const bool judge_by_lr = arch_.has_lr() && after.pc != previous_->next;
  if (judge_by_lr && after.lr == previous_->next) {
    previous_->effect.store(Effect::kCall, std::memory_order_relaxed);
    return true;
  }
  if (before_) Learn(*before_, after);
  return arch_.has_lr() ? previous_->calls_next.load() : previous_->effect == Effect::kCall;
}

void CallTracker::Learn(const ControlState& before, const ControlState& after) {
  const bool is_call = ShowsCall(before, after);
  const bool falls_through = after.pc == previous_->next;
  if (!arch_.has_lr()) previous_->returns = !falls_through && after.sp > before.sp;
  previous_->calls_next = is_call && falls_through;
  previous_->effect = is_call ? Effect::kCall : Effect::kNoCall;
}

// A call leaves the address that follows it in LR, or pushes it.
bool CallTracker::ShowsCall(const ControlState& before, const ControlState& after) const {
  const uint64_t next = previous_->next;
  if (arch_.has_lr()) return after.lr == next && before.lr != next;
  if (after.sp != before.sp - arch_.word_size || ReturnAddress(after) != next) return false;
  const auto pushes_only = process_.target().only_pushes_pc;
  constexpr uint64_t kLongestSign = 8;
  return pushes_only == nullptr ||
         !pushes_only(machine_.Memory(next, kLongestSign), after.pc - next);
}

void CallTracker::OnNewStack() {
  stack_.StartOver(ReadSp());
  previous_ = nullptr;
  expected_ = kLookAtNext;
  resumed_.reset();
}

void CallTracker::OnSigreturn() {
  resumed_ = stack_.Sigreturn();
  previous_ = nullptr;
  expected_ = kLookAtNext;
}

}  // namespace truestack
