#include "generators/recorder/guest/qemu_process.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "generators/recorder/exec/exec_link.h"
#include "generators/recorder/guest/bundle.h"
#include "unwind/io/regular_file.h"

namespace truestack {
namespace {

// Made before the clone, after which allocating is not safe.
struct Launch {
  std::string program;
  std::vector<char*> arguments;
  std::vector<char*> environment;
  const std::vector<int>& passed_fds;
  GuestOutput output;
  int trapped_machine;  // Or 0.
  sigset_t signal_mask;
  std::string uid_map = absl::StrCat(geteuid(), " ", geteuid(), " 1");
  std::string gid_map = absl::StrCat(getegid(), " ", getegid(), " 1");
};

bool WriteTo(const char* path, std::string_view text) {
  return Descriptor::Open(path, O_WRONLY).Write(text);
}

void Report(const Descriptor& reports, int value) {
  if (!SendParcel(reports, value)) _exit(1);
}

std::optional<int> ReadReport(const Descriptor& reports) {
  const std::optional<Parcel> report = ReceiveParcel(reports);
  return report ? std::optional(report->value) : std::nullopt;
}

// As /proc knows it, which may be that of another namespace.
int OwnIdInProc() {
  std::array<char, 16> link{};
  const ssize_t size = readlink("/proc/self", link.data(), link.size());
  int id = 0;
  std::from_chars(link.data(), link.data() + std::max<ssize_t>(size, 0), id);
  return id;
}

// A process may look at another's descriptors only if that one has no more of these than itself.
void DropCapabilities() {
  __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  const __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
  syscall(SYS_capset, &header, none);
}

int ExecQemu(const Launch& launch, const Descriptor& reports) {
  if (launch.trapped_machine != 0) {
    Report(reports, InstallExecTrap(launch.trapped_machine) ? 1 : 0);
    if (!ReadReport(reports)) return 127;
  }
  const Descriptor discard(launch.output == GuestOutput::kDiscard ? open("/dev/null", O_WRONLY)
                                                                  : -1);
  // The numbers that the guest's own descriptors get must not depend on our caller's.
  ConfineThisProcess(
      {.output = launch.output == GuestOutput::kToStderr ? STDERR_FILENO : discard.get()},
      launch.passed_fds);
  sigprocmask(SIG_SETMASK, &launch.signal_mask, nullptr);
  // Where a guest's mapping cannot have the address it asks for, the host kernel picks one.
  personality(ADDR_NO_RANDOMIZE);
  ExecUntrapped(AT_FDCWD, launch.program.c_str(), launch.arguments.data(),
                launch.environment.data());
  return 127;
}

// The end of a namespace's first process ends the others. Without one, it must live to do that.
int StopSignal(bool has_own_pids) { return has_own_pids ? SIGKILL : SIGTERM; }

// Returns QEMU's status, or nothing on `stop_signal`.
std::optional<int> WaitFor(pid_t qemu, int stop_signal) {
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGCHLD);
  sigaddset(&awaited, stop_signal);
  while (sigwaitinfo(&awaited, nullptr) != stop_signal) {
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == qemu) return status;
    }
  }
  return std::nullopt;
}

bool HasLiveChildren() {
  pid_t ended = 0;
  while ((ended = waitpid(-1, nullptr, WNOHANG | __WALL)) > 0) continue;
  return ended == 0;
}

// As each child dies, its own become ours.
void KillDescendants() {
  for (;;) {
    std::array<char, 16> children{};
    const ssize_t size = read(Descriptor::Open("/proc/thread-self/children", O_RDONLY).get(),
                              children.data(), children.size());
    pid_t first = 0;
    std::from_chars(children.data(), children.data() + std::max<ssize_t>(size, 0), first);
    // A /proc of another PID namespace numbers processes differently, so the kernel is asked too.
    siginfo_t state;
    const bool is_child =
        first > 0 && waitid(P_PID, first, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
    if (!is_child || kill(first, SIGKILL) != 0) return;
    waitpid(first, nullptr, __WALL);
  }
}

// A namespace's first process ignores signals that it has no handler for, so QEMU is the second.
// Reports when the namespaces are ready, then QEMU's status, and whether it left any process.
[[noreturn]] void Supervise(const Launch& launch, int namespaces, const Descriptor& reports) {
  if ((namespaces & CLONE_NEWUSER) &&
      !(WriteTo("/proc/self/setgroups", "deny") && WriteTo("/proc/self/uid_map", launch.uid_map) &&
        WriteTo("/proc/self/gid_map", launch.gid_map))) {
    _exit(1);
  }
  // Some containers forbid this. Then /proc/self still works, and only /proc/PID is misleading.
  if (namespaces != 0 && mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0) {
    mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr);
  }
  if ((namespaces & CLONE_NEWUSER) && geteuid() != 0) DropCapabilities();
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, StopSignal(namespaces != 0));
  Report(reports, OwnIdInProc());
  // Orphans become ours, so WaitFor() collects every child, and this never goes out of scope.
  const ChildProcess qemu = ChildProcess::Clone(0, [&] { return ExecQemu(launch, reports); });
  if (!qemu) _exit(1);
  setpgid(0, 0);  // Out of reach of a SIGKILL for the whole job.
  const std::optional<int> status = WaitFor(qemu.pid(), StopSignal(namespaces != 0));
  const bool left_processes = HasLiveChildren();
  if (namespaces == 0) KillDescendants();
  if (status) {
    Report(reports, *status);
    Report(reports, left_processes ? 1 : 0);
  }
  _exit(0);
}

}  // namespace

absl::StatusOr<std::unique_ptr<QemuProcess>> QemuProcess::Start(const HostCommand& command,
                                                                const std::vector<int>& passed_fds,
                                                                GuestOutput output,
                                                                const Trap& trap) {
  Launch launch = {command.program.value_or(command.arguments[0]),
                   ExecArray(command.arguments),
                   ExecArray(command.environment),
                   passed_fds,
                   output,
                   trap ? HostArchitecture()->elf_machine : 0};
  sigprocmask(SIG_SETMASK, nullptr, &launch.signal_mask);
  constexpr int kPrivileged = CLONE_NEWPID | CLONE_NEWNS;
  int error_number = 0;
  for (const int namespaces : {kPrivileged, kPrivileged | CLONE_NEWUSER, 0}) {
    Pipe reports = PipeOfParcels();
    if (!reports) return FileError(command.arguments[0], errno);
    // A report then says which process it is from, by the ID that we know it by.
    const int yes = 1;
    setsockopt(reports.reader.get(), SOL_SOCKET, SO_PASSCRED, &yes, sizeof(yes));
    ChildProcess supervisor = ChildProcess::Clone(namespaces, [&]() -> int {
      // With its own read end closed, the first report fails if we died before PR_SET_PDEATHSIG.
      reports.reader.Close();
      Supervise(launch, namespaces, reports.writer);
    });
    error_number = errno;
    reports.writer.Close();
    std::unique_ptr<QemuProcess> process(
        new QemuProcess(std::move(supervisor), std::move(reports.reader), namespaces != 0));
    const std::optional<int> id = ReadReport(process->reports_);
    if (!id) continue;
    if (!trap) return process;
    const std::optional<Parcel> first = ReceiveParcel(process->reports_);
    if (!first || first->value != 1 || !trap(first->sender, absl::StrCat("/proc/", *id, "/fd/")))
      return absl::PermissionDeniedError("the kernel refused to let truestack follow exec");
    SendParcel(process->reports_, 0);
    return process;
  }
  return FileError(command.arguments[0], error_number);
}

std::optional<int> QemuProcess::Wait(int microseconds, int other) {
  pollfd readable[] = {{reports_.get(), POLLIN}, {other, POLLIN}};
  const timespec timeout = {.tv_nsec = microseconds * 1000L};
  if (ppoll(readable, 2, &timeout, nullptr) <= 0 || readable[0].revents == 0) return std::nullopt;
  const int status = ReadReport(reports_).value_or(SIGKILL);
  left_processes_ = ReadReport(reports_) == 1;
  return status;
}

void QemuProcess::Kill() {
  supervisor_.Kill(StopSignal(has_own_pids_));
  reports_.Close();
}

}  // namespace truestack
