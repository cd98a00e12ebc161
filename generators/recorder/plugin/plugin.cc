// The TCG plugin's entry points. QEMU is told to make each block one instruction, and
// the registers are up to date where a block starts.
#include <pthread.h>

#include <cstdio>
#include <cstdlib>

#include "generators/recorder/plugin/adapter.h"
#include "generators/recorder/tracing/traced_thread.h"
#include "unwind/io/descriptor.h"

namespace truestack {
namespace {

// Never freed: other threads run on while the process exits.
qemu::Adapter* adapter = nullptr;
// QEMU gives each guest thread a host thread.
__attribute__((tls_model("initial-exec"))) thread_local TracedThread* thread = nullptr;

[[gnu::noinline]] void StartThread(unsigned cpu_index, Instruction& first) {
  {
    const std::lock_guard lock(adapter->process().space());
    static thread_local std::unique_ptr<Cpu> cpu;
    static thread_local std::unique_ptr<TracedThread> owner;
    cpu = adapter->StartCpu(cpu_index);
    owner = std::make_unique<TracedThread>(adapter->process(), *cpu);
    thread = owner.get();
  }
  thread->BeforeInstruction(first);
}

void OnExecute(unsigned cpu_index, void* data) {
  Instruction& instruction = *static_cast<Instruction*>(data);
  if (thread == nullptr) [[unlikely]]
    return StartThread(cpu_index, instruction);
  thread->BeforeInstruction(instruction);
}

void OnTranslate(uint64_t /*id*/, qemu_plugin_tb* block) {
  if (qemu_plugin_tb_n_insns(block) != 1) std::abort();
  adapter->Instrument(block);
}

void OnSyscall(uint64_t /*id*/, unsigned /*cpu*/, int64_t number, uint64_t a, uint64_t b,
               uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t /*g*/, uint64_t /*h*/) {
  thread->BeforeSyscall(number, {a, b, c, d, e, f});
}

void OnSyscallReturn(uint64_t /*id*/, unsigned /*cpu*/, int64_t /*number*/, int64_t result) {
  thread->AfterSyscall(result);
}

// The arguments are "channel=FD" and "self=FD": descriptors that the guest must not inherit.
int Install(uint64_t id, int api_version, int argc, char** argv) {
  int channel_fd = -1;
  int self_fd = -1;
  if (argc != 2 || std::sscanf(argv[0], "channel=%d", &channel_fd) != 1 ||
      std::sscanf(argv[1], "self=%d", &self_fd) != 1) {
    return 1;
  }
  Descriptor(self_fd).Close();
  Channel* channel = Channel::Attach(Descriptor(channel_fd)).release();
  if (channel == nullptr) return 1;
  adapter = (api_version == 1 ? qemu::AdaptToInternals(*channel, OnExecute)
                              : qemu::AdaptToRegisterApi(*channel, OnExecute, api_version))
                .release();
  if (adapter == nullptr) return 1;
  pthread_atfork([] { adapter->process().PrepareToFork(); }, nullptr,
                 [] { thread->AfterForkInChild(); });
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
  return truestack::Install(id, info->version, argc, argv);
}
}
// NOLINTEND(readability-identifier-naming)
