// The adapter over QEMU 7.2.
//
// Its plugin API has no registers or memory, and Debian ships no header for it. The executable does
// export its GDB stub's accessors and its page table, and those stand in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "generators/kernel_model/machine.h"
#include "generators/kernel_model/target.h"
#include "generators/truth/shadow_stack.h"

// Version 1 of the plugin API, as far as we use it.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
struct qemu_plugin_tb;
struct qemu_plugin_insn;

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t id, qemu_plugin_tb*));
void qemu_plugin_register_vcpu_tb_exec_cb(qemu_plugin_tb*, void (*)(unsigned vcpu, void* data),
                                          int flags, void* data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id,
                                          void (*)(uint64_t id, unsigned vcpu, int64_t number,
                                                   uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                                   uint64_t, uint64_t, uint64_t));
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id,
                                              void (*)(uint64_t id, unsigned vcpu, int64_t number,
                                                       int64_t result));
size_t qemu_plugin_tb_n_insns(const qemu_plugin_tb*);
uint64_t qemu_plugin_tb_vaddr(const qemu_plugin_tb*);
qemu_plugin_insn* qemu_plugin_tb_get_insn(const qemu_plugin_tb*, size_t index);
size_t qemu_plugin_insn_size(const qemu_plugin_insn*);
const void* qemu_plugin_insn_data(const qemu_plugin_insn*);
uint64_t qemu_plugin_start_code();
uint64_t qemu_plugin_end_code();
}
// NOLINTEND(readability-identifier-naming)

namespace truestack::qemu {

inline constexpr int kCallbackReadsRegisters = 1;
// The result of a system call that did nothing, because a signal came first, and will run again.
inline constexpr int64_t kRestartSyscall = -512;

// Finds QEMU's internals. Returns the name of one that is missing, or nothing.
std::string Bind(const Target& target);

// QEMU's own lock on the guest's mappings. It is recursive, it is held during translation, and it
// survives fork.
struct AddressSpaceLock {
  AddressSpaceLock();
  AddressSpaceLock(const AddressSpaceLock&) = delete;
  AddressSpaceLock& operator=(const AddressSpaceLock&) = delete;
  ~AddressSpaceLock();
};

struct Region {
  AddressRange range;
  bool executable;
};

// The guest's address space, in runs of pages that have the same protection.
std::vector<Region> Regions();
uint64_t HostAddressOf(uint64_t guest_address);
// An address in the page where QEMU keeps its signal trampolines.
uint64_t SignalPage();

// -singlestep also has each instruction look the next one up. This keeps blocks to one instruction,
// but lets them jump to each other. Call it from the first thread, whose setting the others
// inherit.
void ChainSingleInstructions(unsigned cpu_index);

// One guest thread. Use it only from that thread's callbacks.
class Cpu final : public Machine {
 public:
  Cpu(const Architecture& arch, unsigned index);
  Cpu(const Cpu&) = delete;
  Cpu& operator=(const Cpu&) = delete;
  ~Cpu() override;

  uint64_t ReadRegister(int gdb_number) const override;
  void WriteRegister(int gdb_number, uint64_t value);
  Bytes Memory(uint64_t address, uint64_t size) const override;
  // Only for a buffer that a system call has just filled.
  void WriteMemory(uint64_t address, Bytes bytes);

  struct ByteArray;

 private:
  uint64_t CallAccessor(int gdb_number) const;
  const uint8_t* FindInState(int gdb_number);

  void* state_;
  ByteArray* buffer_;
  // Where each register is kept, by GDB's number, or null. The accessor takes ten times as long.
  std::vector<const uint8_t*> homes_;
};

}  // namespace truestack::qemu
