// Which handlers a process has installed, and what the kernel saved when it ran one.
#pragma once

#include <map>
#include <optional>

#include "generators/kernel_model/target.h"

namespace truestack {

// The few registers that say where a thread is in its calls.
struct ControlState {
  uint64_t pc = 0;
  uint64_t sp = 0;
  uint64_t lr = 0;  // 0 where there is none.
  uint64_t first_argument = 0;
  // For a state that a signal has saved: where those two are.
  uint64_t pc_slot = 0;
  uint64_t sp_slot = 0;
};

class SignalFrames {
 public:
  explicit SignalFrames(const Target& target) : target_(target) {}

  // Notes a sigaction call, and returns the handler's address if it installs one.
  std::optional<uint64_t> Install(const Machine& machine, Syscall syscall, uint64_t signal,
                                  uint64_t action);

  // If `entry` is the start of the handler of the signal in its first argument, reads the frame
  // that a delivery would have left at its SP.
  std::optional<ControlState> Interrupted(const Machine& machine, const ControlState& entry) const;

  // The address of the PC that `machine` will get from the sigreturn call that it is about to make.
  uint64_t ResumedPcSlot(const Machine& machine, Syscall sigreturn) const;

 private:
  const Target& target_;
  // Whether SA_SIGINFO was set, by signal and handler. Replaced handlers stay, because another
  // thread may be entering one.
  std::map<std::pair<uint64_t, uint64_t>, bool> takes_info_;
};

}  // namespace truestack
