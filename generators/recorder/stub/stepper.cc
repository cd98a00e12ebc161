#include "generators/recorder/stub/stepper.h"

#include "absl/strings/str_cat.h"
#include "unwind/io/byte_writer.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

using enum InstructionShape::Kind;
using Turn = Turnstile::Turn;

constexpr int kSigtrap = 5;  // To GDB, and to every guest.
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

}  // namespace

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
  thread.forks = syscall == Syscall::kFork || (syscall == Syscall::kClone && !starts_thread);
  if (starts_thread && turnstile_ == nullptr) {
    ASSIGN_OR_RETURN(turnstile_, Turnstile::Attach(qemu_));
  }
  WarnOfSigtrap(syscall, arguments);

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
  const uint64_t word = cpu_.ReadRegister(process_.target().syscall_registers.result);
  int64_t result = cpu_.arch().word_size == 8 ? word : static_cast<int32_t>(word);
  // sigreturn has no result, but restores that register.
  if (IsSigreturn(syscall)) result = 0;
  if (pc == call.address) result = kRestartSyscall;
  thread.traced.AfterSyscall(result);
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

}  // namespace truestack
