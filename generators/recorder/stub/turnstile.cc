#include "generators/recorder/stub/turnstile.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <future>
#include <utility>

#include "absl/strings/str_cat.h"

namespace truestack {
namespace {

// Returns errno.
int Seize(pid_t qemu) {
  constexpr intptr_t kOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXIT |
                                PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
  // The thread then stops before it can next return from the kernel.
  const bool seized = ptrace(PTRACE_SEIZE, qemu, nullptr, kOptions) == 0 &&
                      ptrace(PTRACE_INTERRUPT, qemu, nullptr, nullptr) == 0;
  return seized ? 0 : errno;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Turnstile>> Turnstile::Attach(pid_t qemu) {
  std::unique_ptr<Turnstile> turnstile(new Turnstile(qemu));
  std::promise<int> promise;
  std::future<int> seized = promise.get_future();
  turnstile->tracer_ =
      std::thread([qemu, self = turnstile.get(), promise = std::move(promise)]() mutable {
        const int error = Seize(qemu);
        promise.set_value(error);
        if (error == 0) self->Serve();
      });
  const int error = seized.get();
  if (error == 0) return turnstile;
  return absl::PermissionDeniedError(absl::StrCat(
      "the guest starts a thread, and following threads through QEMU's GDB stub needs ptrace: ",
      std::strerror(error)));
}

// A step makes a dozen system calls, so a thread that keeps its turn is not watched. It takes a
// stop to start again, and SIGSTOP is the one signal that it has not blocked.
void Turnstile::SetTurn(Turn turn) {
  if (turn_.exchange(turn) != Turn::kKeep || turn == Turn::kKeep) return;
  has_sent_stop_ = true;
  tgkill(qemu_, holder_, SIGSTOP);
}

void Turnstile::Resume(pid_t thread, int signal) {
  if (signal == SIGSTOP && thread == holder_ && has_sent_stop_.exchange(false)) signal = 0;
  ptrace(thread == holder_ && turn_ == Turn::kKeep ? PTRACE_CONT : PTRACE_SYSCALL, thread, nullptr,
         static_cast<intptr_t>(signal));
}

void Turnstile::Serve() {
  for (;;) {
    int status = 0;
    const pid_t thread = waitpid(-1, &status, __WALL | __WNOTHREAD);
    if (thread < 0 && errno == EINTR) continue;
    if (thread < 0) return;
    const int event = status >> 16;
    const int signal = WSTOPSIG(status);
    if (!WIFSTOPPED(status)) {
      Forget(thread);
    } else if (event == PTRACE_EVENT_EXIT || event == PTRACE_EVENT_EXEC) {
      // The first thread's end is not reported until the last one's.
      Forget(thread);
      ptrace(PTRACE_DETACH, thread, nullptr, nullptr);
    } else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
      ptrace(PTRACE_LISTEN, thread, nullptr, nullptr);  // Job control has stopped it.
    } else if (signal != (SIGTRAP | 0x80)) {
      Resume(thread, event == 0 ? signal : 0);
    } else if (OnSyscall(thread)) {
      Resume(thread);
    }
  }
}

bool Turnstile::OnSyscall(pid_t thread) {
  __ptrace_syscall_info call = {};
  ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof(call), &call);
  if (call.op != PTRACE_SYSCALL_INFO_ENTRY || call.entry.nr != SYS_rt_sigprocmask) return true;
  const uint64_t how = call.entry.args[0];
  const uint64_t set = call.entry.args[1];
  if (how == SIG_BLOCK && set != 0) started_.erase(thread);
  if (how != SIG_SETMASK || set == 0) return true;

  // Guest code never runs with SIGSEGV blocked.
  const int64_t blocked = ptrace(PTRACE_PEEKDATA, thread, set, nullptr);
  if (blocked >> (SIGSEGV - 1) & 1) return !started_.contains(thread) || Arrive(thread);
  started_.insert(thread);
  if (thread != holder_) return true;
  holder_yields_ = turn_ == Turn::kYield;
  if (turn_ == Turn::kRelease) AdmitNext();
  return true;
}

bool Turnstile::Arrive(pid_t thread) {
  if (thread == holder_ && !holder_yields_) return true;
  waiting_.push_back(thread);
  if (thread == holder_ || holder_ == 0) AdmitNext();
  return false;
}

void Turnstile::Forget(pid_t thread) {
  started_.erase(thread);
  std::erase(waiting_, thread);
  if (thread == holder_) AdmitNext();
}

void Turnstile::AdmitNext() {
  holder_ = 0;
  holder_yields_ = false;
  // The next may not get as far as the stub, if its signal turns out to be blocked.
  turn_ = Turn::kRelease;
  if (waiting_.empty()) return;
  holder_ = waiting_.front();
  waiting_.pop_front();
  Resume(holder_);
}

}  // namespace truestack
