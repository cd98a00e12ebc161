// The TCG plugin's entry points.
//
// The registers are up to date only where a block starts. So for a program that is traced, QEMU is
// told to make each block one instruction, until there is nothing new to see. For any other, only
// system calls and handlers are watched.
#include <pthread.h>
#include <sys/prctl.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "generators/recorder/plugin/adapter.h"
#include "generators/recorder/plugin/exec_follower.h"
#include "generators/recorder/plugin/vfork.h"
#include "generators/recorder/tracing/illegal_instruction.h"
#include "generators/recorder/tracing/traced_thread.h"
#include "unwind/io/descriptor.h"

namespace truestack {
namespace {

// Never freed: other threads run on while the process exits.
struct Program {
  Channel& channel;
  const Target& target;
  qemu::ExecFollower execs;
  Descriptor own_file;  // For one with no name. QEMU opens it after the plugin is installed.
  qemu::Adapter* adapter = nullptr;
  int thread_pointer = kNoRegister;  // If it needs mending.
  std::optional<uint64_t> guest_base;
  // If it is not traced.
  std::array<std::atomic<uint64_t>, NSIG> handlers{};
}* program = nullptr;

// QEMU gives each guest thread a host thread.
struct GuestThread {
  std::unique_ptr<InspectedCpu> cpu;
  std::unique_ptr<TracedThread> traced;
  qemu::Vfork vfork;
  SyscallInProgress syscall;
  int exec_error = 0;
  std::optional<uint64_t> thread_pointer;  // During sigreturn.
  bool is_new_child = false;
};

thread_local GuestThread self;
__attribute__((tls_model("initial-exec"))) thread_local TracedThread* thread = nullptr;

InspectedCpu& CpuOf(unsigned cpu_index) {
  if (self.cpu == nullptr) self.cpu = program->adapter->StartCpu(cpu_index);
  return *self.cpu;
}

[[gnu::noinline]] void StartThread(unsigned cpu_index, Instruction& first) {
  {
    TracedProcess& process = program->adapter->process();
    const std::lock_guard lock(process.space());
    self.traced = std::make_unique<TracedThread>(process, CpuOf(cpu_index));
    thread = self.traced.get();
    if (MakeInspector != nullptr) {
      thread->StartInspecting(CpuOf(cpu_index));
    } else {
      thread->OfferBlocks([cpu_index] { program->adapter->RunBlocks(cpu_index); });
    }
  }
  MakeInspector != nullptr ? thread->InspectBefore(first) : thread->BeforeInstruction(first);
}

template <void (TracedThread::*kBefore)(Instruction&)>
void OnExecute(unsigned cpu_index, void* data) {
  Instruction& instruction = *static_cast<Instruction*>(data);
  if (thread == nullptr) [[unlikely]]
    return StartThread(cpu_index, instruction);
  (thread->*kBefore)(instruction);
}

[[gnu::flatten]] void OnBlock(unsigned cpu_index, void* data) {
  if (thread == nullptr || !thread->BeforeBlock(*static_cast<Block*>(data))) [[unlikely]]
    program->adapter->RunSingly(cpu_index, __builtin_return_address(0));
}

void OnUntracedHandler(unsigned cpu_index, void* /*data*/) {
  program->target.mend_signal_frame(CpuOf(cpu_index));
}

void OnTranslate(uint64_t /*id*/, qemu_plugin_tb* block) {
  if (!program->guest_base) {
    program->guest_base = program->adapter->FindGuestBase(block);
    program->own_file.Close();
    program->channel.status().started = true;
    --program->channel.status().starting;
  }
  if (program->channel.settings().is_traced) {
    program->adapter->Instrument(block);
  } else if (program->target.mend_signal_frame != nullptr &&
             std::count(program->handlers.begin(), program->handlers.end(),
                        qemu_plugin_tb_vaddr(block)) > 0) {
    qemu_plugin_register_vcpu_tb_exec_cb(block, OnUntracedHandler, qemu::kCallbackWritesRegisters,
                                         nullptr);
  }
}

bool IsVfork(const SyscallInProgress& call) {
  const uint64_t flags = call.arguments[program->target.syscall_registers.clone_flags];
  return call.kind == Syscall::kVfork || (call.kind == Syscall::kClone && (flags & CLONE_VFORK));
}

void OnSyscall(uint64_t /*id*/, unsigned cpu_index, int64_t number, uint64_t a, uint64_t b,
               uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t /*g*/, uint64_t /*h*/) {
  Cpu& cpu = CpuOf(cpu_index);
  SyscallInProgress& call = self.syscall = {program->target.SyscallOf(number), {a, b, c, d, e, f}};
  for (uint64_t& argument : call.arguments) argument &= cpu.arch().word_mask();
  const uint64_t first = call.arguments[0];
  const uint64_t second = call.arguments[1];
  if (thread != nullptr) thread->BeforeSyscall(number, call.arguments);

  if (IsSigreturn(call.kind) && program->thread_pointer != kNoRegister)
    self.thread_pointer = cpu.ReadRegister(program->thread_pointer);
  if (IsVfork(call)) self.vfork.Begin(cpu);
  if (IsExec(call.kind) || call.kind == Syscall::kExit) self.vfork.HandBack(cpu);
  if (IsExec(call.kind)) {
    self.exec_error =
        program->execs.Follow(cpu, call, thread != nullptr ? program->adapter->process().pid() : 0);
    ++program->channel.status().execs_under_way;
  }
  if ((call.kind == Syscall::kSigaction || call.kind == Syscall::kOldSigaction) && second != 0 &&
      first < NSIG) {
    program->execs.NoteSigaction(first);
    if (thread == nullptr) program->handlers[first] = cpu.ReadWord(second).value_or(0);
  }
  if ((call.kind == Syscall::kKill && second == SIGILL) ||
      (call.kind == Syscall::kTgkill && call.arguments[2] == SIGILL)) {
    program->channel.status().has_sent_sigill = true;
  }
}

void OnSyscallReturn(uint64_t /*id*/, unsigned cpu_index, int64_t /*number*/, int64_t result) {
  if (std::exchange(self.is_new_child, false)) program->adapter->FinishChild(cpu_index);
  self.vfork.End(CpuOf(cpu_index), result);
  if (const std::optional<uint64_t> kept = std::exchange(self.thread_pointer, std::nullopt))
    CpuOf(cpu_index).WriteRegister(program->thread_pointer, *kept);
  if (IsExec(self.syscall.kind)) --program->channel.status().execs_under_way;
  if (thread == nullptr) return;
  thread->AfterSyscall(result);
  if (self.syscall.kind == Syscall::kExecAt && result == -ENOSYS && self.exec_error != 0)
    thread->ReplaceError(self.exec_error);
}

// Nothing if the SIGILL that ends this thread was sent to it.
std::optional<uint64_t> AddressOfFault() {
  if (thread != nullptr) {
    const Instruction* instruction = thread->FaultingInstruction();
    return instruction != nullptr ? std::optional(instruction->address) : std::nullopt;
  }
  if (self.cpu == nullptr || program->channel.status().has_sent_sigill) return std::nullopt;
  return self.cpu->ReadRegister(self.cpu->arch().DwarfRegister(self.cpu->arch().pc).gdb);
}

// QEMU calls no plugin when a signal ends the guest, but it does say so. Natively nothing would.
ssize_t OnMessage(void* /*cookie*/, const char* data, size_t size) {
  const std::string_view text(data, size);
  const auto says = [&](const char* words) { return text.find(words) != std::string_view::npos; };
  const bool is_loading = !program->guest_base && !says("warning") && !says("uncaught");
  if (is_loading || text.starts_with("qemu: fatal") || says("QEMU internal") ||
      says(": assertion failed"))
    program->channel.status().NoteObstacle("it says '" +
                                           std::string(text.substr(0, text.find('\n'))) + "'");
  if (!text.starts_with("qemu: uncaught target signal ")) return write(STDERR_FILENO, data, size);
  if (const std::optional<uint64_t> pc = says("signal 4 ") ? AddressOfFault() : std::nullopt) {
    MappedFiles files("/proc/self", program->guest_base.value_or(0));
    NoteIllegalInstruction(*self.cpu, *pc, files, program->channel.status());
  }
  return static_cast<ssize_t>(size);
}

// The plugin's arguments, which plugin_tracer.cc writes.
class Arguments {
 public:
  explicit Arguments(std::span<char*> words) : words_(words) {}

  std::string Text(const std::string& name) const {
    for (const std::string_view word : words_) {
      if (word.starts_with(name + "=")) return std::string(word.substr(name.size() + 1));
    }
    return "";
  }
  int Number(const std::string& name) const { return Parse(Text(name), 10); }
  std::string FromHex(const std::string& name) const {
    const std::string digits = Text(name);
    std::string text;
    for (size_t at = 0; at < digits.size(); at += 2)
      text += static_cast<char>(Parse(digits.substr(at, 2), 16));
    return text;
  }

 private:
  static int Parse(const std::string& digits, int base) {
    int number = -1;
    std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
    return number;
  }

  std::span<char*> words_;
};

int Install(uint64_t id, int api_version, const Arguments& arguments) {
  // The guest must inherit none of these descriptors.
  Descriptor(arguments.Number("self")).Close();
  Channel* channel = Channel::Attach(Descriptor(arguments.Number("channel"))).release();
  if (channel == nullptr) return 1;
  program = new Program{
      *channel,
      TargetOf(channel->settings()),
      {*channel, arguments.Text("recorder"), static_cast<uint32_t>(arguments.Number("image"))},
      Descriptor(arguments.Number("program"))};
  const ProcessStart start = {arguments.FromHex("name"), arguments.Number("task")};
  qemu::ExecuteCallback* on_execute = MakeInspector != nullptr
                                          ? OnExecute<&TracedThread::InspectBefore>
                                          : OnExecute<&TracedThread::BeforeInstruction>;
  program->adapter =
      (api_version == 1 ? qemu::AdaptToInternals(*channel, start, {on_execute, OnBlock})
                        : qemu::AdaptToRegisterApi(*channel, start, on_execute, api_version))
          .release();
  if (program->adapter == nullptr) return 1;
  if (api_version == 1) program->thread_pointer = program->target.thread_pointer;
  prctl(PR_SET_NAME, start.name.c_str());
  stderr = fopencookie(nullptr, "w", {.write = OnMessage});
  setvbuf(stderr, nullptr, _IOLBF, 0);
  pthread_atfork(
      [] {
        if (thread != nullptr) program->adapter->process().PrepareToFork();
      },
      nullptr,
      [] {
        self.is_new_child = true;
        program->adapter->BeginChild();
        self.vfork.AfterForkInChild();
        if (thread != nullptr) thread->AfterForkInChild();
      });
  qemu_plugin_register_vcpu_tb_trans_cb(id, OnTranslate);
  qemu_plugin_register_vcpu_syscall_cb(id, OnSyscall);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, OnSyscallReturn);
  return 0;
}

}  // namespace
}  // namespace truestack

// NOLINTBEGIN(readability-identifier-naming): QEMU looks these names up.
extern "C" {
// No one number suits both: QEMU 7.2 takes at most 1, and QEMU 9 at least 2. It is read after the
// library's initializers have run.
int qemu_plugin_version = dlsym(RTLD_DEFAULT, "qemu_plugin_get_registers") == nullptr ? 1 : 2;

int qemu_plugin_install(uint64_t id, const truestack::qemu::Info* info, int argc, char** argv) {
  return truestack::Install(id, info->version, truestack::Arguments({argv, argv + argc}));
}
}
// NOLINTEND(readability-identifier-naming)
