// The adapter over QEMU 9 and later, which export the plugin API and nothing else.
//
// That API reads registers. Memory is read where the host has it, since the API's own way takes a
// lock that QEMU holds while it calls us, and reads protected pages.
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "generators/recorder/plugin/adapter.h"
#include "generators/recorder/tracing/inferred_space.h"
#include "unwind/io/byte_writer.h"

namespace truestack::qemu {
namespace {

struct Api {
  int version;
  Array* (*list_registers)();
  // What these return changes in version 6.
  void (*read_register)(void* handle, Array* value);
  void (*write_register)(void* handle, Array* value);     // Null before version 5.
  const void* (*point_to_code)(const qemu_plugin_insn*);  // The same symbol, before version 3.
  size_t (*copy_code)(const qemu_plugin_insn*, void* to, size_t size);
  Array* (*new_bytes)();
  void (*free_bytes)(Array*);
  unsigned (*element_size)(Array*);
  void (*free_array)(Array*);
} api;

// Never freed: other threads run on while the process exits.
struct Guest {
  ExecuteCallback* on_execute;
  uint64_t base;  // Where its address 0 is.
  GuestStart start;
  InferredSpace* space;
  TracedProcess* process;
} guest;

// Unlike a plain copy, this survives a fault, and another thread's munmap.
size_t CopyFromHost(uint64_t address, void* to, size_t size) {
  const iovec local = {to, size};
  const iovec remote = {reinterpret_cast<void*>(address), size};
  return std::max<ssize_t>(process_vm_readv(gettid(), &local, 1, &remote, 1, 0), 0);
}

class ApiCpu final : public Cpu {
 public:
  // QEMU lists registers in GDB's order, and each description starts with its handle.
  explicit ApiCpu(const Architecture& arch) : Cpu(arch), value_(api.new_bytes()) {
    Array* list = api.list_registers();
    handles_.resize(list->length);
    for (size_t i = 0; i < handles_.size(); ++i)
      std::memcpy(&handles_[i], list->data + i * api.element_size(list), sizeof(void*));
    api.free_array(list);
    const GdbGap gap = TargetOf(arch).gdb_gap;
    handles_.insert(handles_.begin() + gap.first, gap.count, nullptr);
  }
  ApiCpu(const ApiCpu&) = delete;
  ApiCpu& operator=(const ApiCpu&) = delete;
  ~ApiCpu() override { api.free_bytes(value_); }

  uint64_t ReadRegister(int gdb_number) const override {
    value_->length = 0;
    api.read_register(handles_.at(gdb_number), value_);
    return ByteReader({value_->data, value_->length}, arch().byte_order).Word(value_->length);
  }

  void WriteRegister(int gdb_number, uint64_t value) override {
    if (api.write_register == nullptr) return;
    ReadRegister(gdb_number);  // Gives the buffer the register's size.
    ByteWriter bytes(arch().byte_order);
    std::memcpy(value_->data, bytes.Word(value_->length, value).bytes().data(), value_->length);
    api.write_register(handles_[gdb_number], value_);
  }

  Bytes Memory(uint64_t address, uint64_t size) const override {
    size = guest.start.Clip(address, std::min(size, arch().word_mask() - address));
    if (copy_.size() < size) copy_.resize(size);
    return {copy_.data(), CopyFromHost(guest.base + address, copy_.data(), size)};
  }

  void WriteMemory(uint64_t address, Bytes bytes) override {
    const iovec local = {const_cast<uint8_t*>(bytes.data()), bytes.size()};
    const iovec remote = {reinterpret_cast<void*>(guest.base + address), bytes.size()};
    process_vm_writev(gettid(), &local, 1, &remote, 1, 0);
  }

 private:
  Array* value_;
  std::vector<void*> handles_;
  mutable std::vector<uint8_t> copy_;
};

// Mappings are found from registers and memory, which cannot be read during translation. So a block
// gets its Instruction when it first runs.
struct Block {
  std::atomic<Instruction*> instruction = nullptr;
  uint64_t address;
  size_t size;
  std::array<uint8_t, 16> code;
};

class RegisterApi final : public Adapter {
 public:
  RegisterApi(Channel& channel, ProcessStart start) : channel_(channel), start_(std::move(start)) {
    instance_ = this;
  }

  TracedProcess& process() override { return *guest.process; }

  uint64_t FindGuestBase(qemu_plugin_tb* block) override {
    const void* code = qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(block, 0));
    return guest.base = reinterpret_cast<uintptr_t>(code) - qemu_plugin_tb_vaddr(block);
  }

  void Instrument(qemu_plugin_tb* translated) override {
    const qemu_plugin_insn* first = qemu_plugin_tb_get_insn(translated, 0);
    Block& block = blocks_.emplace_back();
    block.address = qemu_plugin_tb_vaddr(translated);
    block.size = std::min(qemu_plugin_insn_size(first), block.code.size());
    if (api.version < 3) {
      std::memcpy(block.code.data(), api.point_to_code(first), block.size);
    } else {
      api.copy_code(first, block.code.data(), block.size);
    }
    qemu_plugin_register_vcpu_tb_exec_cb(
        translated, OnExecute,
        api.write_register == nullptr ? kCallbackReadsRegisters : kCallbackWritesRegisters, &block);
  }

  std::unique_ptr<Cpu> StartCpu(unsigned /*cpu_index*/) override {
    return std::make_unique<ApiCpu>(*TargetOf(channel_.settings()).arch);
  }

 private:
  static void OnExecute(unsigned cpu_index, void* data) {
    Block& block = *static_cast<Block*>(data);
    Instruction* instruction = block.instruction.load(std::memory_order_acquire);
    guest.on_execute(cpu_index, instruction != nullptr ? instruction : instance_->FirstRun(block));
  }

  [[gnu::noinline]] Instruction* FirstRun(Block& block) {
    if (guest.process == nullptr) StartProcess();
    const std::lock_guard lock(*guest.space);
    return block.instruction =
               &guest.process->Translate(block.address, {block.code.data(), block.size});
  }

  void StartProcess() {
    const Target& target = TargetOf(channel_.settings());
    ApiCpu cpu(*target.arch);
    guest.start = TakeGuestStart(cpu);
    guest.space = new InferredSpace("/proc/self", guest.base, guest.start.entry, target);
    guest.process = new TracedProcess(channel_, *guest.space, start_);
    pthread_atfork([] { guest.space->lock(); }, [] { guest.space->unlock(); },
                   [] { guest.space->ResetLock(); });
  }

  static inline RegisterApi* instance_ = nullptr;
  Channel& channel_;
  const ProcessStart start_;
  std::deque<Block> blocks_;  // QEMU translates under a lock of its own.
};

}  // namespace

std::unique_ptr<Adapter> AdaptToRegisterApi(Channel& channel, const ProcessStart& start,
                                            ExecuteCallback* on_execute, int api_version) {
  api.version = api_version;
  Binder()(api.write_register, "qemu_plugin_write_register");
  Binder bind;
  bind(api.list_registers, "qemu_plugin_get_registers");
  bind(api.read_register, "qemu_plugin_read_register");
  bind(api.point_to_code, "qemu_plugin_insn_data");
  bind(api.copy_code, "qemu_plugin_insn_data");
  bind(api.new_bytes, "g_byte_array_new");
  bind(api.free_bytes, "g_byte_array_unref");
  bind(api.element_size, "g_array_get_element_size");
  bind(api.free_array, "g_array_unref");
  if (!bind.FoundAll()) return nullptr;
  if (int copy = 0; CopyFromHost(reinterpret_cast<uintptr_t>(&api), &copy, sizeof(copy)) == 0) {
    std::fprintf(stderr, "truestack: process_vm_readv: %s; try --recorder stub\n",
                 std::strerror(errno));
    return nullptr;
  }
  guest.on_execute = on_execute;
  return std::make_unique<RegisterApi>(channel, start);
}

}  // namespace truestack::qemu
