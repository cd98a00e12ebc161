// The TCG plugin's entry points. QEMU runs with -singlestep, so each block is one instruction, and
// the registers are up to date where a block starts.
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "generators/recorder/plugin/traced_thread.h"

namespace truestack {
namespace {

// Never freed: other threads run on while the process exits.
TracedProcess* process = nullptr;
// QEMU gives each guest thread a host thread.
__attribute__((tls_model("initial-exec"))) thread_local TracedThread* thread = nullptr;

[[gnu::noinline]] void StartThread(unsigned cpu_index, Instruction& first) {
  {
    const qemu::AddressSpaceLock lock;
    static thread_local std::unique_ptr<TracedThread> owner;
    static bool is_first_thread = true;
    if (std::exchange(is_first_thread, false)) qemu::ChainSingleInstructions(cpu_index);
    owner = std::make_unique<TracedThread>(*process, cpu_index);
    thread = owner.get();
  }
  thread->BeforeInstruction(first);
}

void OnExecute(unsigned cpu_index, void* data) {
  Instruction& instruction = *static_cast<Instruction*>(data);
  if (thread == nullptr) [[unlikely]]
    return StartThread(cpu_index, instruction);
  if (!thread->PassesUsual(instruction)) thread->BeforeInstruction(instruction);
}

void OnTranslate(uint64_t /*id*/, qemu_plugin_tb* block) {
  if (qemu_plugin_tb_n_insns(block) != 1) std::abort();
  const qemu_plugin_insn* first = qemu_plugin_tb_get_insn(block, 0);
  const Bytes code(static_cast<const uint8_t*>(qemu_plugin_insn_data(first)),
                   qemu_plugin_insn_size(first));
  const qemu::AddressSpaceLock lock;
  qemu_plugin_register_vcpu_tb_exec_cb(block, OnExecute, qemu::kCallbackReadsRegisters,
                                       &process->Translate(qemu_plugin_tb_vaddr(block), code));
}

void OnSyscall(uint64_t /*id*/, unsigned /*cpu*/, int64_t number, uint64_t a, uint64_t b,
               uint64_t c, uint64_t d, uint64_t e, uint64_t /*f*/, uint64_t /*g*/, uint64_t /*h*/) {
  thread->BeforeSyscall(number, {a, b, c, d, e});
}

void OnSyscallReturn(uint64_t /*id*/, unsigned /*cpu*/, int64_t /*number*/, int64_t result) {
  thread->AfterSyscall(result);
}

// The arguments are "channel=FD" and "self=FD": descriptors that the guest must not inherit.
int Install(uint64_t id, int argc, char** argv) {
  int channel_fd = -1;
  int self_fd = -1;
  if (argc != 2 || std::sscanf(argv[0], "channel=%d", &channel_fd) != 1 ||
      std::sscanf(argv[1], "self=%d", &self_fd) != 1) {
    return 1;
  }
  close(self_fd);
  Channel* channel = Channel::Attach(channel_fd).release();
  if (channel == nullptr) return 1;
  process = new TracedProcess(*channel);
  if (const std::string missing = qemu::Bind(process->target()); !missing.empty()) {
    std::fprintf(stderr, "truestack: this QEMU does not export %s\n", missing.c_str());
    return 1;
  }
  pthread_atfork([] { process->PrepareToFork(); }, nullptr, [] { thread->AfterForkInChild(); });
  qemu_plugin_register_vcpu_tb_trans_cb(id, OnTranslate);
  qemu_plugin_register_vcpu_syscall_cb(id, OnSyscall);
  qemu_plugin_register_vcpu_syscall_ret_cb(id, OnSyscallReturn);
  return 0;
}

}  // namespace
}  // namespace truestack

// NOLINTBEGIN(readability-identifier-naming): QEMU looks these names up.
extern "C" {
int qemu_plugin_version = 1;

int qemu_plugin_install(uint64_t id, const void* /*info*/, int argc, char** argv) {
  return truestack::Install(id, argc, argv);
}
}
// NOLINTEND(readability-identifier-naming)
