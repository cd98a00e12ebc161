#include "generators/recorder/plugin/exec_follower.h"

#include <sys/syscall.h>

#include <csignal>

#include "generators/recorder/exec/exec_link.h"

namespace truestack::qemu {
namespace {

constexpr int kFirstRealTimeSignal = 32;
// Linux takes no more than this for all of a call's strings.
constexpr size_t kMostBytes = 6 << 20;

// Nothing where the kernel would refuse it.
class StringReader {
 public:
  explicit StringReader(const Machine& machine) : machine_(machine) {}

  std::optional<std::string> Read(uint64_t address) {
    std::string text;
    while (bytes_ + text.size() < kMostBytes) {
      const uint64_t next = address + text.size();
      const std::string_view part = AsText(machine_.Memory(next, PageEnd(next + 1) - next));
      if (part.empty()) break;
      text += part.substr(0, part.find('\0'));
      if (part.find('\0') == std::string_view::npos) continue;
      bytes_ += text.size() + 1 + machine_.arch().word_size;
      return text;
    }
    return std::nullopt;
  }

  bool ReadAll(uint64_t array, std::vector<std::string>& words) {
    for (; array != 0; array += machine_.arch().word_size) {
      const std::optional<uint64_t> pointer = machine_.ReadWord(array);
      if (pointer == 0) break;
      const std::optional<std::string> word = pointer ? Read(*pointer) : std::nullopt;
      if (!word) return false;
      words.push_back(*word);
    }
    return true;
  }

 private:
  const Machine& machine_;
  size_t bytes_ = 0;
};

std::optional<ExecRequest> ReadCall(const Machine& machine, const SyscallInProgress& call) {
  const bool is_at = call.kind == Syscall::kExecAt;
  const uint64_t* arguments = &call.arguments[is_at ? 1 : 0];
  StringReader strings(machine);
  const std::optional<std::string> path = strings.Read(arguments[0]);
  ExecRequest request = {.path = path.value_or(""),
                         .directory = is_at ? static_cast<int32_t>(call.arguments[0]) : AT_FDCWD,
                         .flags = is_at ? static_cast<int32_t>(call.arguments[4]) : 0};
  if (!path || !strings.ReadAll(arguments[1], request.arguments) ||
      !strings.ReadAll(arguments[2], request.environment)) {
    return std::nullopt;
  }
  // The recorder may know this process by another number.
  const std::string own = "/proc/" + std::to_string(getpid()) + "/";
  if (request.path.starts_with(own)) request.path.replace(0, own.size(), "/proc/self/");
  return request;
}

// Holds back signals. One that QEMU caught now would be lost with QEMU, and would leave every other
// one blocked in the new program.
class HeldSignals {
 public:
  HeldSignals() {
    constexpr uint64_t kAll = UINT64_MAX;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &kAll, &mask_, sizeof(mask_));
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() {
    for (const auto& [signal, action] : handlers_) sigaction(signal, &action, nullptr);
    Release();
  }

  // Only QEMU's handler blocks this one, which the C library keeps for itself.
  bool has_one_for_guest() const { return (mask_ & Bit(kFirstRealTimeSignal - 1)) != 0; }

  // From here on, a signal does what it would do just after the exec.
  void ReleaseAsAfterExec(uint32_t ignored) {
    for (int signal = 1; signal < NSIG; ++signal) {
      struct sigaction action = {};
      // Other threads still need these to write to translated code.
      if (signal == SIGSEGV || signal == SIGBUS || sigaction(signal, nullptr, &action) != 0 ||
          action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        continue;
      }
      handlers_.emplace_back(signal, action);
      std::signal(signal,
                  signal < kFirstRealTimeSignal && (ignored & Bit(signal)) ? SIG_IGN : SIG_DFL);
    }
    Release();
  }

 private:
  void Release() const { syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask_, nullptr, sizeof(mask_)); }

  uint64_t mask_ = 0;
  std::vector<std::pair<int, struct sigaction>> handlers_;
};

}  // namespace

ExecFollower::ExecFollower(Channel& channel, std::string recorder, uint32_t image)
    : channel_(channel), recorder_(std::move(recorder)), image_(image) {
  for (int signal = 1; signal < kFirstRealTimeSignal; ++signal) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_IGN) ignored_from_start_ |= Bit(signal);
  }
}

void ExecFollower::NoteSigaction(uint64_t signal) {
  if (signal < kFirstRealTimeSignal) ignored_from_start_ &= ~Bit(static_cast<int>(signal));
}

int ExecFollower::Follow(const Machine& machine, const SyscallInProgress& call, int32_t task) {
  HeldSignals signals;
  // QEMU will deliver it, and then make the call again.
  if (signals.has_one_for_guest()) return 0;
  std::optional<ExecRequest> request = ReadCall(machine, call);
  if (!request) return EFAULT;
  request->image = image_;
  request->task = task;
  std::optional<ExecPlan> plan = AskRecorder(recorder_, *request);
  const bool is_followed = plan && plan->is_followed;
  if (!is_followed && call.kind == Syscall::kExec) return 0;
  // QEMU 7.2 has no execveat of its own.
  if (!is_followed) {
    plan = {.path = request->path,
            .directory = request->directory,
            .flags = request->flags,
            .arguments = request->arguments,
            .environment = request->environment};
  }
  channel_.status().execs_under_way += is_followed ? 0 : 1;
  signals.ReleaseAsAfterExec(ignored_from_start_);
  plan->CarryOut();
  channel_.status().execs_under_way -= is_followed ? 0 : 1;
  return errno;
}

}  // namespace truestack::qemu
