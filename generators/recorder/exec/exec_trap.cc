#include "generators/recorder/exec/exec_trap.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <climits>
#include <filesystem>
#include <fstream>
#include <future>

#include "generators/recorder/exec/exec_link.h"
#include "generators/recorder/guest/bundle.h"
#include "unwind/io/child_process.h"
#include "unwind/io/embedded_file.h"

namespace truestack {

std::vector<EmbeddedFile> EmbeddedLauncher();

namespace {

namespace fs = std::filesystem;

constexpr intptr_t kTraceOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK |
                                   PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC |
                                   PTRACE_O_EXITKILL;

// Where ptrace's NT_PRSTATUS has them, in words.
struct HostRegisters {
  int machine;
  int call_number;
  std::array<int, 5> arguments;
  int sp;
};

const HostRegisters* RegistersOfHost() {
  static constexpr HostRegisters kHosts[] = {{EM_X86_64, 15, {14, 13, 12, 7, 9}, 19},
                                             {EM_AARCH64, 8, {0, 1, 2, 3, 4}, 31}};
  for (const HostRegisters& host : kHosts) {
    if (HostArchitecture() != nullptr && HostArchitecture()->elf_machine == host.machine)
      return &host;
  }
  return nullptr;
}

// Containers and Yama may forbid either half, and so does a debugger that follows us.
bool CanTrapAndAttach() {
  Pipe ready = PipeOfParcels();
  const int machine = RegistersOfHost()->machine;
  const ChildProcess child = ChildProcess::Clone(0, [&] {
    ready.reader.Close();
    SendParcel(ready.writer, InstallExecTrap(machine) ? 1 : 0);
    return ReceiveParcel(ready.writer) ? 1 : 0;
  });
  ready.writer.Close();
  const std::optional<Parcel> report = ReceiveParcel(ready.reader);
  return report && report->value == 1 && ptrace(PTRACE_SEIZE, child.pid(), 0, kTraceOptions) == 0;
}

std::string DirectoryOf(pid_t thread) { return "/proc/" + std::to_string(thread); }

std::optional<std::string> ReadPath(pid_t thread, uint64_t address) {
  // A read stops at a fault only between its parts.
  constexpr uint64_t kPage = 4096;
  std::string path(PATH_MAX, '\0');
  const uint64_t in_page = kPage - address % kPage;
  const iovec local = {path.data(), path.size()};
  const iovec remote[] = {{reinterpret_cast<void*>(address), in_page},
                          {reinterpret_cast<void*>(address + in_page), path.size() - in_page}};
  if (process_vm_readv(thread, &local, 1, remote, 2, 0) < 0) return std::nullopt;
  return path.substr(0, path.find('\0'));
}

int64_t StatusField(pid_t thread, std::string_view name) {
  std::ifstream status(DirectoryOf(thread) + "/status");
  int64_t value = -1;
  for (std::string word; status >> word;) {
    if (word == name && status >> value) break;
  }
  return value;
}

// One that has changed any of these cannot run the launcher, or cannot reach the recorder.
std::string IdentityOf(pid_t thread) {
  std::string identity = std::to_string(StatusField(thread, "Uid:"));
  std::error_code error;
  for (const char* link : {"/ns/user", "/ns/net", "/root"})
    identity += fs::read_symlink(DirectoryOf(thread) + link, error);
  return identity;
}

}  // namespace

Descriptor MakeLauncher(const std::string& socket_name) {
  if (RegistersOfHost() == nullptr || !CanTrapAndAttach()) return {};
  const Descriptor written =
      Descriptor::InMemory(socket_name.c_str(), EmbeddedLauncher().front().contents);
  // A file that is open for writing cannot be run.
  Descriptor launcher = Descriptor::Open(written.path().c_str(), O_RDONLY);
  if (access(launcher.path().c_str(), X_OK) != 0) return {};
  return launcher;
}

bool ExecTrap::Attach(pid_t first, std::string launcher) {
  launcher_ = std::move(launcher);
  first_identity_ = IdentityOf(first);
  threads_ = {first};
  std::promise<bool> attached;
  std::future<bool> outcome = attached.get_future();
  tracer_ = std::thread([this, first, attached = std::move(attached)]() mutable {
    // The recorder's own thread holds back signals where an interruption would do harm.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    attached.set_value(ptrace(PTRACE_SEIZE, first, 0, kTraceOptions) == 0);
    Watch();
  });
  return outcome.get();
}

void ExecTrap::End() {
  if (!tracer_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
    for (const pid_t thread : threads_) kill(thread, SIGKILL);
  }
  tracer_.join();
}

void ExecTrap::Watch() {
  int status = 0;
  for (pid_t thread = 0; (thread = waitpid(-1, &status, __WALL | __WNOTHREAD)) > 0;) {
    if (!WIFSTOPPED(status)) {
      OnEnd(thread, status);
      continue;
    }
    const int event = status >> 16;
    {
      const std::lock_guard lock(mutex_);
      // A thread that calls exec takes its process's ID, and never ends under its own.
      if (unsigned long former = 0;
          event == PTRACE_EVENT_EXEC && ptrace(PTRACE_GETEVENTMSG, thread, 0, &former) == 0) {
        threads_.erase(static_cast<pid_t>(former));
      }
      threads_.insert(thread);
      if (is_ending_) kill(thread, SIGKILL);
    }
    if (event == PTRACE_EVENT_SECCOMP) OnCall(thread);
    const bool is_job_stopped = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    ptrace(is_job_stopped ? PTRACE_LISTEN : PTRACE_CONT, thread, 0,
           static_cast<intptr_t>(event == 0 ? WSTOPSIG(status) : 0));
  }
}

void ExecTrap::OnEnd(pid_t thread, int status) {
  const std::lock_guard lock(mutex_);
  threads_.erase(thread);
  // Its launcher never reached the recorder. That is no loss if someone wanted it dead.
  const bool was_killed =
      WIFSIGNALED(status) && std::set{SIGHUP, SIGINT, SIGKILL, SIGTERM}.contains(WTERMSIG(status));
  has_lost_one_ |= diverted_.erase(thread) > 0 && !was_killed;
}

void ExecTrap::OnCall(pid_t thread) {
  const HostRegisters& host = *RegistersOfHost();
  std::array<uint64_t, 64> registers{};
  iovec all = {registers.data(), sizeof(registers)};
  if (ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &all) != 0) return;
  if (registers[host.call_number] == SYS_clone) return Release(thread);

  const bool is_at = registers[host.call_number] == SYS_execveat;
  uint64_t& path_argument = registers[host.arguments[is_at ? 1 : 0]];
  uint64_t& flags_argument = registers[host.arguments[4]];
  const std::optional<std::string> path = ReadPath(thread, path_argument);
  has_lost_one_ |= !path && errno == EPERM;
  if (!path) return;
  const ExecPath call = {*path, is_at ? static_cast<int>(registers[host.arguments[0]]) : AT_FDCWD,
                         is_at ? static_cast<int>(flags_argument) : 0};
  if (!Diverts(thread, call)) return;

  constexpr uint64_t kBelowSp = 128 + 64;  // The red zone, and room for the path.
  path_argument = registers[host.sp] - kBelowSp;
  if (is_at) flags_argument = 0;
  const iovec local = {launcher_.data(), launcher_.size() + 1};
  const iovec remote = {reinterpret_cast<void*>(path_argument), local.iov_len};
  if (process_vm_writev(thread, &local, 1, &remote, 1, 0) > 0)
    ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &all);
}

bool ExecTrap::Diverts(pid_t thread, const ExecPath& call) {
  absl::StatusOr<ProgramFile> program = ResolveProgram(call, {DirectoryOf(thread)});
  // It may be run, but not read.
  if (absl::IsUnavailable(program.status()))
    has_lost_one_ |= filter_.Traces({.real_path = call.path, .named_as = call.path});
  if (!program.ok() || program->arch == nullptr) return false;
  const bool is_traced = filter_.Traces(*program);
  if (!is_traced && program->arch == HostArchitecture()) {
    untraced_.insert(fs::path(program->real_path).filename());
    return false;
  }
  if (IdentityOf(thread) != first_identity_) {
    // One that was killed meanwhile has no root, and runs nothing.
    has_lost_one_ |= is_traced && access((DirectoryOf(thread) + "/root").c_str(), F_OK) == 0;
    return false;
  }
  const auto process = static_cast<pid_t>(StatusField(thread, "Tgid:"));
  const std::lock_guard lock(mutex_);
  has_lost_one_ |= !diverted_.insert_or_assign(process, *std::move(program)).second;
  return true;
}

// LeakSanitizer is about to trace the threads of its own process, which can have only one tracer.
void ExecTrap::Release(pid_t thread) {
  std::error_code error;
  for (const fs::path& task : fs::directory_iterator(DirectoryOf(thread) + "/task", error)) {
    const pid_t other = std::stoi(task.filename());
    int status = 0;
    // A leader that has ended would be waited for in vain.
    const bool is_live = access((task / "root").c_str(), F_OK) == 0;
    if (other != thread && (!is_live || ptrace(PTRACE_INTERRUPT, other, 0, 0) != 0 ||
                            waitpid(other, &status, __WALL) < 0)) {
      continue;
    }
    const intptr_t signal = WIFSTOPPED(status) && status >> 16 == 0 ? WSTOPSIG(status) : 0;
    if (other != thread) ptrace(PTRACE_DETACH, other, 0, signal);
    const std::lock_guard lock(mutex_);
    threads_.erase(other);
  }
  ptrace(PTRACE_DETACH, thread, 0, 0);
}

std::optional<ProgramFile> ExecTrap::TakeProgramOf(pid_t process) {
  const std::lock_guard lock(mutex_);
  auto entry = diverted_.extract(process);
  if (entry.empty()) return std::nullopt;
  return std::move(entry.mapped());
}

}  // namespace truestack
