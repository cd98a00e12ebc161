// Takes a guest through QEMU's GDB stub one instruction at a time, and tells tracing what a plugin
// would have told it.
//
// A step over a system call, or into a handler, also runs the instruction that follows. Those are
// passed by running on to a breakpoint.
#pragma once

#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "generators/recorder/stub/exclusive_monitor.h"
#include "generators/recorder/stub/turnstile.h"
#include "generators/recorder/tracing/inferred_space.h"
#include "generators/recorder/tracing/traced_thread.h"

namespace truestack {

class Stepper {
 public:
  // The guest is stopped at its start. `qemu` is the process's ID, as we see it.
  Stepper(Remote& remote, StubCpu& cpu, TracedProcess& process, const InferredSpace& space,
          pid_t qemu)
      : remote_(remote), cpu_(cpu), process_(process), space_(space), qemu_(qemu) {}

  // Each of these leaves the guest running. Signals and threads go by the stub's numbers.
  absl::Status Start(uint64_t thread_id, uint64_t entry);
  absl::Status OnStop(uint64_t thread_id, int signal);

  // What the guest did that could not be followed, to come after its name.
  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  struct Code {
    Instruction* instruction = nullptr;
    InstructionShape shape;
  };

  struct Thread {
    Thread(TracedProcess& process, Cpu& cpu) : traced(process, cpu) {}

    TracedThread traced;
    ExclusiveMonitor monitor;
    Code running;  // Has no instruction if the thread was resumed for something else.
    Syscall syscall = Syscall::kOther;
    bool forks = false;
    uint64_t diverted_slot = 0;  // See StartSigreturn().
  };

  Thread& ThreadOf(uint64_t id);
  Code CodeAt(uint64_t pc);
  absl::Status Run(Thread& thread);
  absl::Status StartSyscall(Thread& thread);
  void StartSigreturn(Thread& thread);
  absl::Status EndSyscall(Thread& thread, const Instruction& call);
  void WarnOfSigtrap(Syscall syscall, const SyscallArguments& arguments);
  void Deliver(int signal);

  void SetBreakpoint(uint64_t address);
  void WriteWord(uint64_t address, uint64_t value);
  void Resume(std::string_view packet, Turnstile::Turn turn = Turnstile::Turn::kKeep);

  Remote& remote_;
  StubCpu& cpu_;
  TracedProcess& process_;
  const InferredSpace& space_;
  const pid_t qemu_;

  std::map<uint64_t, Thread> threads_;
  uint64_t last_thread_ = 0;
  std::unique_ptr<Turnstile> turnstile_;  // From the second thread on.
  uint64_t steps_ = 0;
  absl::flat_hash_map<uint64_t, Code> fixed_code_;
  // They stay, since steps ignore them and another thread may be running to one.
  std::set<uint64_t> breakpoints_;
  std::set<std::string> warnings_;
};

}  // namespace truestack
