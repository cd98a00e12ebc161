#include "generators/recorder/stub/stub_tracer.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "generators/recorder/stub/remote.h"
#include "generators/recorder/stub/stub_cpu.h"
#include "generators/recorder/stub/turnstile.h"
#include "generators/recorder/tracing/illegal_instruction.h"
#include "generators/recorder/tracing/inferred_space.h"
#include "generators/recorder/tracing/traced_thread.h"
#include "unwind/elf/elf_file.h"
#include "unwind/io/byte_writer.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// Takes a guest through QEMU's GDB stub one instruction at a time, and tells tracing what a plugin
// would have told it.
//
// A step over a system call, or into a handler, also runs the instruction that follows. Those are
// passed by running on to a breakpoint.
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
  bool handles_sigill_ = false;  // As a library does to learn what the CPU has.
  absl::flat_hash_map<uint64_t, Code> fixed_code_;
  // They stay, since steps ignore them and another thread may be running to one.
  std::set<uint64_t> breakpoints_;
  std::set<std::string> warnings_;
};

using enum InstructionShape::Kind;
using Turn = Turnstile::Turn;

// To GDB, and to every guest.
constexpr int kSigill = 4;
constexpr int kSigtrap = 5;
constexpr uint64_t kLongestInstruction = 15;
constexpr uint64_t kStepsPerTurn = 200;

absl::Status LostTrack(const Instruction& from, uint64_t to) {
  return absl::DataLossError(absl::StrCat("QEMU's GDB stub went from 0x", absl::Hex(from.address),
                                          " to 0x", absl::Hex(to), " unseen"));
}

// QEMU makes a process of vfork.
bool StartsThread(uint64_t clone_flags) {
  constexpr uint64_t kSharesMemory = 0x100;
  constexpr uint64_t kVfork = 0x4000;
  return (clone_flags & (kSharesMemory | kVfork)) == kSharesMemory;
}

Stepper::Thread& Stepper::ThreadOf(uint64_t id) {
  // A thread keeps its turn through exit, so it is gone if another one stops.
  if (const uint64_t last = std::exchange(last_thread_, id); last != id) {
    const auto found = threads_.find(last);
    if (found != threads_.end() && found->second.syscall == Syscall::kExit) threads_.erase(found);
  }
  return threads_.try_emplace(id, process_, cpu_).first->second;
}

absl::Status Stepper::Start(uint64_t thread_id, uint64_t entry) {
  CodeAt(cpu_.pc());
  Thread& thread = ThreadOf(thread_id);
  if (!process_.channel().settings().skip_loader || cpu_.pc() == entry) return Run(thread);
  // No call of the loader's is live at the entry, so it can run at full speed.
  process_.mappings().LookAgainEverywhere();
  SetBreakpoint(entry);
  Resume("c");
  return absl::OkStatus();
}

absl::Status Stepper::OnStop(uint64_t thread_id, int signal) {
  cpu_.Refresh();
  if (!remote_.is_open()) return absl::OkStatus();
  Thread& thread = ThreadOf(thread_id);
  const auto [instruction, shape] = std::exchange(thread.running, {});
  if (shape.kind == kSyscall) RETURN_IF_ERROR(EndSyscall(thread, *instruction));
  if (signal == kSigill && shape.kind != kSyscall && !handles_sigill_) {
    const uint64_t pc = instruction != nullptr ? instruction->address : cpu_.pc();
    NoteIllegalInstruction(cpu_, pc, process_.space().files(), process_.channel().status());
  }
  if (signal != kSigtrap || shape.kind == kTrap) {
    Deliver(signal);
    return absl::OkStatus();
  }
  if (const uint64_t pc = cpu_.pc(); shape.kind == kUnsized && pc != instruction->address) {
    if (pc - instruction->address > kLongestInstruction) return LostTrack(*instruction, pc);
    instruction->next = pc;
  }
  return Run(thread);
}

Stepper::Code Stepper::CodeAt(uint64_t pc) {
  if (const auto known = fixed_code_.find(pc); known != fixed_code_.end()) return known->second;
  const std::string bytes(AsText(cpu_.Memory(pc, kLongestInstruction)));
  const InstructionShape shape =
      process_.target().read_shape(ByteReader(AsBytes(bytes), cpu_.arch().byte_order), pc, cpu_);
  // Fetching it will fault.
  if (std::ssize(bytes) < shape.size && shape.kind != kEmulatedCall) return {};
  const Code code = {&process_.Translate(pc, AsBytes(bytes.substr(0, shape.size))), shape};
  if (space_.IsFixedCode(pc)) fixed_code_.emplace(pc, code);
  return code;
}

absl::Status Stepper::Run(Thread& thread) {
  Code& code = thread.running;
  do {
    code = CodeAt(cpu_.pc());
    if (code.instruction != nullptr) thread.traced.BeforeInstruction(*code.instruction);
  } while (code.shape.kind == kStoreExclusive && thread.monitor.Store(cpu_));

  if (code.shape.kind == kSyscall) return StartSyscall(thread);
  if (code.shape.kind == kLoadExclusive) thread.monitor.BeforeLoad(cpu_);
  if (code.shape.kind == kEmulatedCall) {
    const Architecture& arch = cpu_.arch();
    const uint64_t link =
        cpu_.ReadRegister(arch.DwarfRegister(arch.has_lr() ? arch.lr : arch.sp).gdb);
    SetBreakpoint(arch.has_lr() ? link & arch.code_address_mask : cpu_.ReadWord(link).value_or(0));
    Resume("c");
  } else {
    Resume("s", ++steps_ % kStepsPerTurn == 0 ? Turn::kYield : Turn::kKeep);
    cpu_.PrepareRefresh();
  }
  return absl::OkStatus();
}

absl::Status Stepper::StartSyscall(Thread& thread) {
  const auto [call, shape] = thread.running;
  const SyscallRegisters& registers = process_.target().syscall_registers;
  const int64_t number =
      shape.syscall_number != 0 ? shape.syscall_number : cpu_.ReadRegister(registers.number);
  SyscallArguments arguments{};
  for (size_t i = 0; i < arguments.size(); ++i)
    arguments[i] = cpu_.ReadRegister(registers.arguments[i]);
  thread.traced.BeforeSyscall(number, arguments);

  const Syscall syscall = thread.syscall = process_.target().SyscallOf(number);
  const bool starts_thread =
      syscall == Syscall::kClone && StartsThread(arguments[registers.clone_flags]);
  thread.forks = syscall == Syscall::kFork || syscall == Syscall::kVfork ||
                 (syscall == Syscall::kClone && !starts_thread);
  if (starts_thread && turnstile_ == nullptr) {
    ASSIGN_OR_RETURN(turnstile_, Turnstile::Attach(qemu_));
  }
  process_.channel().status().execs_under_way += IsExec(syscall) ? 1 : 0;
  WarnOfSigtrap(syscall, arguments);
  if ((syscall == Syscall::kSigaction || syscall == Syscall::kOldSigaction) &&
      arguments[0] == kSigill && arguments[1] != 0) {
    handles_sigill_ = cpu_.ReadWord(arguments[1]).value_or(0) != 0;
  }

  if (IsSigreturn(syscall)) {
    StartSigreturn(thread);
  } else {
    SetBreakpoint(call->next);  // A new thread inherits it.
  }
  if (breakpoints_.erase(call->address) != 0)
    remote_.Order(absl::StrCat("z0,", absl::Hex(call->address), ",1"));
  // None of the calls that we watch waits for another thread.
  Resume("c", syscall == Syscall::kOther ? Turn::kRelease : Turn::kKeep);
  return absl::OkStatus();
}

// A signal that interrupted a sigreturn returns to this very instruction, where a breakpoint would
// keep it from running. So it is sent one further, and EndSyscall() brings it back.
void Stepper::StartSigreturn(Thread& thread) {
  const Instruction& call = *thread.running.instruction;
  const uint64_t slot = process_.signal_frames().ResumedPcSlot(cpu_, thread.syscall);
  uint64_t resumed = cpu_.ReadWord(slot).value_or(0) & cpu_.arch().code_address_mask;
  if (resumed == call.address) {
    thread.diverted_slot = slot;
    WriteWord(slot, resumed = call.next);
  }
  SetBreakpoint(resumed);
}

absl::Status Stepper::EndSyscall(Thread& thread, const Instruction& call) {
  const Syscall syscall = std::exchange(thread.syscall, Syscall::kOther);
  const uint64_t pc = cpu_.pc();
  if (pc != call.address && pc != call.next && !IsSigreturn(syscall)) return LostTrack(call, pc);
  if (const uint64_t slot = std::exchange(thread.diverted_slot, 0); slot != 0) {
    WriteWord(slot, call.address);
    cpu_.SetPc(call.address);
  }
  const SyscallRegisters& registers = process_.target().syscall_registers;
  const uint64_t word = cpu_.ReadRegister(registers.result);
  int64_t result = cpu_.arch().word_size == 8 ? word : static_cast<int32_t>(word);
  if (registers.error_bit != 0 && (cpu_.ReadRegister(registers.error) & registers.error_bit) != 0)
    result = -result;
  // sigreturn has no result, but restores that register.
  if (IsSigreturn(syscall)) result = 0;
  if (pc == call.address) result = kRestartSyscall;
  thread.traced.AfterSyscall(result);
  process_.channel().status().execs_under_way -= IsExec(syscall) ? 1 : 0;
  if (ChangesMappings(syscall)) fixed_code_.clear();
  if (thread.forks && result > 0) process_.channel().status().lost_child = true;
  return absl::OkStatus();
}

// Each step raises SIGTRAP. QEMU then unblocks it, and drops its handler if it was blocked.
void Stepper::WarnOfSigtrap(Syscall syscall, const SyscallArguments& arguments) {
  const bool sends = (syscall == Syscall::kKill && arguments[1] == kSigtrap) ||
                     (syscall == Syscall::kTgkill && arguments[2] == kSigtrap);
  const bool handles = (syscall == Syscall::kSigaction || syscall == Syscall::kOldSigaction) &&
                       arguments[0] == kSigtrap &&
                       process_.handlers().contains(cpu_.ReadWord(arguments[1]).value_or(0) &
                                                    cpu_.arch().code_address_mask);
  if (sends || handles)
    warnings_.insert("uses SIGTRAP, as QEMU's GDB stub does, and may have missed that signal");
}

// Whether the signal is handled or ignored, no instruction runs before the next stop.
void Stepper::Deliver(int signal) {
  for (const uint64_t handler : process_.handlers()) SetBreakpoint(handler);
  SetBreakpoint(cpu_.pc());
  Resume(absl::StrCat("C", absl::Hex(signal, absl::kZeroPad2)));
}

void Stepper::SetBreakpoint(uint64_t address) {
  if (breakpoints_.insert(address).second)
    remote_.Order(absl::StrCat("Z0,", absl::Hex(address), ",1"));
}

void Stepper::WriteWord(uint64_t address, uint64_t value) {
  const Architecture& arch = cpu_.arch();
  cpu_.WriteMemory(address, ByteWriter(arch.byte_order).Word(arch.word_size, value).bytes());
}

void Stepper::Resume(std::string_view packet, Turn turn) {
  if (turnstile_ != nullptr) turnstile_->SetTurn(turn);
  remote_.Send(packet);
}

pid_t PeerOf(const Descriptor& socket) {
  ucred peer = {};
  socklen_t size = sizeof(peer);
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.pid;
}

// The stub does not say where the guest's addresses start. The host's mapping of the entry does.
absl::StatusOr<uint64_t> FindGuestBase(const std::string& process, const std::string& path,
                                       uint64_t entry) {
  ASSIGN_OR_RETURN(const auto program, ElfFile::Open(path));
  const Bytes code = program->BytesAt(program->entry() & program->arch()->code_address_mask);
  const uint64_t offset = code.data() - program->image().data();
  for (const HostMapping& host : ReadHostMappings(process, 0)) {
    std::error_code error;
    if (offset - host.file_offset < host.range.end - host.range.start &&
        std::filesystem::equivalent(host.path, path, error)) {
      return host.range.start + offset - host.file_offset - entry;
    }
  }
  return absl::NotFoundError(absl::StrCat(process, "/maps does not show ", path));
}

class StubTracer final : public Tracer {
 public:
  StubTracer(const Guest& guest, std::string name, Channel& channel,
             std::unique_ptr<StubSocket> socket, std::unique_ptr<QemuProcess> qemu)
      : guest_(guest),
        name_(std::move(name)),
        channel_(channel),
        socket_(std::move(socket)),
        qemu_(std::move(qemu)) {}

  QemuProcess& qemu() override { return *qemu_; }

  absl::StatusOr<std::optional<int>> Advance() override {
    if (!remote_ || !remote_->is_open()) {
      Descriptor connection = remote_ ? Descriptor() : socket_->Connect();
      if (!connection) return WaitForEnd();
      RETURN_IF_ERROR(Attach(std::move(connection)));
    } else if (const std::optional<std::string> packet = remote_->Poll()) {
      RETURN_IF_ERROR(OnPacket(*packet));
    }
    RETURN_IF_ERROR(remote_->status());
    // A sample that was being taken as QEMU died is made of empty replies.
    while (!remote_->is_open() && !channel_.Receive().empty()) continue;
    return std::nullopt;
  }

  std::vector<std::string> Warnings() const override {
    if (!stepper_) return {};
    return {stepper_->warnings().begin(), stepper_->warnings().end()};
  }

 private:
  absl::Status Attach(Descriptor connection) {
    socket_.reset();
    const pid_t pid = PeerOf(connection);
    const std::string process = absl::StrCat("/proc/", pid);
    StubCpu& cpu = cpu_.emplace(*guest_.target->arch, remote_.emplace(std::move(connection)));
    const GuestStart start = TakeGuestStart(cpu);
    cpu.set_start(start);
    uint64_t thread = 0;
    if (std::sscanf(remote_->Ask("qC").c_str(), "QC%" SCNx64, &thread) != 1)
      remote_->Fail("names no thread");
    if (!remote_->is_open()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const uint64_t base, FindGuestBase(process, guest_.program, start.entry));
    channel_.status().started = true;
    space_.emplace(process, base, start.entry, *guest_.target);
    process_.emplace(channel_, *space_, ProcessStart{name_, kCommandsTask});
    return stepper_.emplace(*remote_, cpu, *process_, *space_, pid).Start(thread, start.entry);
  }

  absl::Status OnPacket(const std::string& packet) {
    unsigned signal = 0;
    uint64_t thread = 0;
    if (std::sscanf(packet.c_str(), "T%2xthread:%" SCNx64, &signal, &thread) == 2)
      return stepper_->OnStop(thread, signal);
    has_announced_end_ = packet.starts_with('W') || packet.starts_with('X');
    if (!has_announced_end_) remote_->Fail("stopped with '" + packet + "'");
    remote_->Acknowledge();
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<int>> WaitForEnd() {
    const std::optional<int> status = qemu_->Wait(kPollMicroseconds);
    // With its socket gone, the stub lets our next breakpoint kill the guest.
    if (status && WIFSIGNALED(*status) && WTERMSIG(*status) == SIGTRAP && !has_announced_end_ &&
        channel_.status().execs_under_way == 0) {
      return absl::FailedPreconditionError(
          guest_.program +
          " closed the descriptor of QEMU's GDB stub; only a QEMU with plugins can record it");
    }
    return status;
  }

  const Guest& guest_;
  const std::string name_;
  Channel& channel_;
  std::unique_ptr<StubSocket> socket_;  // Until it is connected.
  std::optional<Remote> remote_;
  std::optional<StubCpu> cpu_;
  std::optional<InferredSpace> space_;
  std::optional<TracedProcess> process_;
  std::optional<Stepper> stepper_;
  bool has_announced_end_ = false;
  std::unique_ptr<QemuProcess> qemu_;  // Last, so that it ends before the stepper waits for that.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Tracer>> StartStubTracer(const Guest& guest, const std::string& name,
                                                        Channel& channel, GuestOutput output) {
  ASSIGN_OR_RETURN(auto socket, StubSocket::Create());
  ASSIGN_OR_RETURN(auto qemu, QemuProcess::Start(QemuCommand(guest, {"-g", socket->path()}),
                                                 socket->fds_for_qemu(), output));
  return std::make_unique<StubTracer>(guest, name, channel, std::move(socket), std::move(qemu));
}

}  // namespace truestack
