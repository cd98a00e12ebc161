// Lets QEMU's threads into its GDB stub one at a time.
//
// The stub has one socket and no lock, and stops only the thread that enters it. Two at once would
// garble each other's packets. But a thread blocks all signals just before it enters, with no lock
// held, and unblocks them once it has left. The turnstile watches for those calls with ptrace, and
// keeps a thread at the first until it is its turn.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <deque>
#include <memory>
#include <set>
#include <thread>

#include "absl/status/statusor.h"

namespace truestack {

class Turnstile {
 public:
  // What becomes of the turn of the thread that is resumed next.
  enum class Turn {
    kKeep,     // No other thread stops before it does, unless it exits.
    kYield,    // Others go first once it has run.
    kRelease,  // Others go on at once, as it may block.
  };

  // QEMU must be our descendant, with its one guest thread stopped in the stub.
  static absl::StatusOr<std::unique_ptr<Turnstile>> Attach(pid_t qemu);

  Turnstile(const Turnstile&) = delete;
  Turnstile& operator=(const Turnstile&) = delete;
  // Waits for QEMU to end.
  ~Turnstile() { tracer_.join(); }

  // Call only while a thread is in the stub.
  void SetTurn(Turn turn);

 private:
  explicit Turnstile(pid_t qemu) : qemu_(qemu), holder_(qemu), started_({qemu}) {}

  void Serve();
  void Resume(pid_t thread, int signal = 0);
  // Returns whether the thread may go on.
  bool OnSyscall(pid_t thread);
  bool Arrive(pid_t thread);
  void Forget(pid_t thread);
  void AdmitNext();

  const pid_t qemu_;
  std::atomic<pid_t> holder_;  // 0 if it is nobody's turn.
  std::atomic<bool> has_sent_stop_ = false;
  std::atomic<Turn> turn_ = Turn::kKeep;
  std::thread tracer_;  // ptrace obeys only the thread that attached. It alone uses the rest.
  bool holder_yields_ = false;
  std::deque<pid_t> waiting_;
  // The others are making a thread or being made, and block signals with locks held.
  std::set<pid_t> started_;
};

}  // namespace truestack
