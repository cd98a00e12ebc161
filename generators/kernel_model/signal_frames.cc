#include "generators/kernel_model/signal_frames.h"

namespace truestack {
namespace {

// What a layout's offsets count from, for a handler that starts with `sp`.
uint64_t FrameAt(const Target& target, const Machine& machine, uint64_t sp) {
  return sp + (target.signal_frame_shift == nullptr ? 0 : target.signal_frame_shift(machine, sp));
}

}  // namespace

std::optional<uint64_t> SignalFrames::Install(const Machine& machine, Syscall syscall,
                                              uint64_t signal, uint64_t action) {
  const Architecture& arch = *target_.arch;
  const uint64_t flags_index = syscall == Syscall::kOldSigaction ? 2 : 1;
  const std::optional<uint64_t> handler = machine.ReadWord(action);
  const std::optional<uint64_t> flags = machine.ReadWord(action + flags_index * arch.word_size);
  constexpr uint64_t kIgnore = 1;
  constexpr uint64_t kSigInfo = 4;
  if (!handler || !flags || *handler <= kIgnore) return std::nullopt;
  const uint64_t entry = *handler & arch.code_address_mask;
  takes_info_[{signal, entry}] = (*flags & kSigInfo) != 0;
  return entry;
}

std::optional<ControlState> SignalFrames::Interrupted(const Machine& machine,
                                                      const ControlState& entry) const {
  const Architecture& arch = *target_.arch;
  const uint64_t frame = FrameAt(target_, machine, entry.sp);
  const auto saved = [&](int offset) { return machine.ReadWord(frame + offset).value_or(0); };
  const uint64_t signal =
      target_.signal_number_register == kNoRegister ? saved(arch.word_size) : entry.first_argument;
  const auto handler = takes_info_.find({signal, entry.pc});
  if (handler == takes_info_.end()) return std::nullopt;
  const SignalFrameLayout& layout = handler->second ? target_.siginfo_frame : target_.signal_frame;
  return ControlState{.pc = saved(layout.pc) & arch.code_address_mask,
                      .sp = saved(layout.sp),
                      .lr = arch.has_lr() ? saved(layout.lr) & arch.code_address_mask : 0,
                      .first_argument = saved(layout.first_argument),
                      .pc_slot = frame + layout.pc,
                      .sp_slot = frame + layout.sp};
}

uint64_t SignalFrames::ResumedPcSlot(const Machine& machine, Syscall sigreturn) const {
  const Architecture& arch = *target_.arch;
  const bool is_old = sigreturn == Syscall::kOldSigreturn;
  // x86 has popped the handler's return address, and its old trampoline the signal's number too.
  const int popped = arch.has_lr() ? 0 : (is_old ? 2 : 1) * arch.word_size;
  const uint64_t frame = machine.ReadRegister(arch.DwarfRegister(arch.sp).gdb) - popped;
  return FrameAt(target_, machine, frame) +
         (is_old ? target_.signal_frame : target_.siginfo_frame).pc;
}

}  // namespace truestack
