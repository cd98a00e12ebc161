// The adapter over QEMU 9 and later, which export the plugin API and nothing else.
//
// That API reads registers. Memory is read where the host has it, since the API's own way takes a
// lock that QEMU holds while it calls us, and reads protected pages.
#include <pthread.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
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

class ApiCpu final : public InspectedCpu {
 public:
  // QEMU lists registers in GDB's order, and each description starts with its handle and its name.
  explicit ApiCpu(const Architecture& arch) : InspectedCpu(arch), value_(api.new_bytes()) {
    Array* list = api.list_registers();
    handles_.resize(list->length);
    const std::vector<VectorHome>& vectors = TargetOf(arch).vector_homes;
    vector_handles_.resize(vectors.size());
    for (size_t i = 0; i < handles_.size(); ++i) {
      struct {
        void* handle;
        const char* name;
      } described;
      std::memcpy(&described, list->data + i * api.element_size(list), sizeof(described));
      handles_[i] = described.handle;
      for (size_t vector = 0; vector < vectors.size(); ++vector) {
        if (std::ranges::count(vectors[vector].names, described.name) > 0)
          vector_handles_[vector] = described.handle;
      }
    }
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

  const Homes& ShowRegisters() override {
    const auto show = [&](int number) {
      return shown_[number] = reinterpret_cast<uint8_t*>(copies_[number].data());
    };
    for (const Register& reg : arch().registers) {
      if (reg.dwarf == kNoRegister || reg.dwarf == arch().pc) continue;
      copies_[reg.dwarf][0] = ReadRegister(reg.gdb);
      show(reg.dwarf);
    }
    for (size_t i = 0; i < vector_handles_.size(); ++i) {
      if (!vector_handles_[i]) continue;
      value_->length = 0;
      api.read_register(*vector_handles_[i], value_);
      std::array<uint64_t, 2>& copy = copies_[kFirstVector + i] = {};
      std::memcpy(copy.data(), value_->data, std::min<size_t>(value_->length, sizeof(copy)));
      copy[0] >>= TargetOf(arch()).vector_homes[i].shift;
      if (arch().vectors[i].field_shift) copy[0] &= 0xf;
      show(static_cast<int>(kFirstVector + i));
    }
    return shown_;
  }

  uintptr_t guest_base() const override { return guest.base; }

 private:
  Array* value_;
  std::vector<std::optional<void*>> vector_handles_;
  std::array<std::array<uint64_t, 2>, kEndOfVectors> copies_{};
  Homes shown_{};
  std::vector<void*> handles_;
  mutable std::vector<uint8_t> copy_;
};

// Mappings are found from registers and memory, which cannot be read during translation. So a block
// gets its Instruction when it first runs.
struct Translation {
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
    if (qemu_plugin_tb_n_insns(translated) != 1) std::abort();
    const qemu_plugin_insn* first = qemu_plugin_tb_get_insn(translated, 0);
    Translation& block = blocks_.emplace_back();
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

  std::unique_ptr<InspectedCpu> StartCpu(unsigned /*cpu_index*/) override {
    return std::make_unique<ApiCpu>(*TargetOf(channel_.settings()).arch);
  }

 private:
  static void OnExecute(unsigned cpu_index, void* data) {
    Translation& block = *static_cast<Translation*>(data);
    Instruction* instruction = block.instruction.load(std::memory_order_acquire);
    guest.on_execute(cpu_index, instruction != nullptr ? instruction : instance_->FirstRun(block));
  }

  [[gnu::noinline]] Instruction* FirstRun(Translation& block) {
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
  std::deque<Translation> blocks_;  // QEMU translates under a lock of its own.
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
