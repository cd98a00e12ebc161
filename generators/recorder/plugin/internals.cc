// The adapter over QEMU 7.2.
//
// Its plugin API has no registers or memory. The executable does export its GDB stub's accessors
// and its page table, and those stand in.
#include <malloc.h>

#include <algorithm>
#include <cstring>

#include "generators/recorder/plugin/adapter.h"
#include "generators/recorder/tracing/mappings.h"
#include "unwind/io/byte_writer.h"

namespace truestack::qemu {
namespace {

constexpr int kPageReadable = 1;
constexpr int kPageExecutable = 4;

// Addresses are as wide as the guest's. They travel in 64-bit registers either way.
using RegionCallback = int (*)(void* data, uint64_t start, uint64_t end, uint64_t flags);

struct Internals {
  const Architecture* arch;
  HiddenRegisters hidden;
  void* (*get_cpu)(int index);
  void (*forget_cpu)(void* cpu);
  int (*read_register)(void* cpu, Array* out, int number);
  int (*write_register)(void* cpu, const uint8_t* value, int number);
  void (*lock)();
  void (*unlock)();
  int (*page_flags)(uint64_t address);
  int (*walk_regions)(void* data, RegionCallback);
  Array* (*new_array)();
  void (*free_array)(Array*);
  uint32_t (*block_flags)(const void* cpu);
  void (*leave_soon)(void* cpu);
  void (*leave_now)(void* cpu, void* return_address);
  void (*add_inline)(qemu_plugin_insn*, int operation, void* counter, uint64_t amount);
  uint64_t (*address_of)(const qemu_plugin_insn*);
  const uint8_t* (*code_of)(const qemu_plugin_insn*);
  uint64_t (*start_of_code)();
  uint64_t (*end_of_code)();
  int* single_step;
  const uintptr_t* guest_base;
  const uint8_t* default_sigreturn;
  const uint8_t* default_rt_sigreturn;
} internals;

uint8_t* HostPointerOf(uint64_t guest_address) {
  return reinterpret_cast<uint8_t*>(*internals.guest_base + guest_address);
}

int FlagsOf(uint64_t address) {
  // QEMU's page table ignores the bits above its address space, so garbage could pass for a page.
  return address < std::min(internals.arch->word_mask(), Bit(47)) ? internals.page_flags(address)
                                                                  : 0;
}

bool Bind(const Target& target) {
  Binder bind;
  const std::string prefix(target.qemu_register_prefix);
  internals.arch = target.arch;
  internals.hidden = target.hidden_registers;
  bind(internals.get_cpu, "qemu_get_cpu");
  bind(internals.forget_cpu, "qemu_plugin_vcpu_exit_hook");
  bind(internals.read_register, prefix + "_cpu_gdb_read_register");
  bind(internals.write_register, prefix + "_cpu_gdb_write_register");
  bind(internals.lock, "mmap_lock");
  bind(internals.unlock, "mmap_unlock");
  bind(internals.page_flags, "page_get_flags");
  bind(internals.walk_regions, "walk_memory_regions");
  bind(internals.new_array, "g_byte_array_new");
  bind(internals.free_array, "g_byte_array_unref");
  bind(internals.block_flags, "curr_cflags");
  bind(internals.leave_soon, "cpu_exit");
  bind(internals.leave_now, "cpu_loop_exit_restore");
  bind(internals.add_inline, "qemu_plugin_register_vcpu_insn_exec_inline");
  bind(internals.address_of, "qemu_plugin_insn_vaddr");
  bind(internals.single_step, "singlestep");
  bind(internals.guest_base, "guest_base");
  bind(internals.default_sigreturn, "default_sigreturn");
  bind(internals.default_rt_sigreturn, "default_rt_sigreturn");
  bind(internals.code_of, "qemu_plugin_insn_data");
  bind(internals.start_of_code, "qemu_plugin_start_code");
  bind(internals.end_of_code, "qemu_plugin_end_code");
  return bind.FoundAll();
}

// QEMU splits a region wherever it write-protects a page, which depends on what has run. These are
// joined again.
std::vector<AddressRange> ExecutableRanges(AddressRange within) {
  struct Search {
    AddressRange within;
    std::vector<AddressRange> found;
  } search = {within};
  const RegionCallback add = [](void* data, uint64_t start, uint64_t end, uint64_t flags) {
    auto& [within, found] = *static_cast<Search*>(data);
    const uint64_t mask = internals.arch->word_mask();
    const AddressRange part = {std::max(start & mask, within.start),
                               std::min(end & mask, within.end)};
    if (!(flags & kPageExecutable) || part.empty()) return 0;
    if (found.empty() || found.back().end != part.start) found.push_back(part);
    found.back().end = part.end;
    return 0;
  };
  // The walk passes every page that is mapped anywhere.
  constexpr uint64_t kLargestProbed = 1 << 30;
  if (within.end - within.start > kLargestProbed) {
    internals.walk_regions(&search, add);
  } else {
    for (uint64_t page = PageStart(within.start); page < within.end; page += kGuestPageSize)
      add(&search, page, page + kGuestPageSize, FlagsOf(page));
  }
  return search.found;
}

// An address in the page where QEMU keeps its signal trampolines.
uint64_t SignalPage() {
  const auto value_of = [](const uint8_t* variable) {
    const size_t size = internals.arch->word_size;
    return ByteReader({variable, size}, std::endian::native).Word(internals.arch->word_size);
  };
  return std::max(value_of(internals.default_sigreturn), value_of(internals.default_rt_sigreturn));
}

void AddAnonymous(AddressRange range, std::vector<GuestCode>& code) {
  if (range.empty()) return;
  if (!range.Contains(SignalPage()))
    return code.push_back({HostMapping{range}.Part(range, /*executable=*/true)});
  const uint64_t page = PageStart(SignalPage());
  AddAnonymous({range.start, page}, code);
  code.push_back({{page, page + kGuestPageSize, 0, std::string(kSignalPagePath)}});
  AddAnonymous({page + kGuestPageSize, range.end}, code);
}

class PageTable final : public GuestSpace {
 public:
  // QEMU's own lock, which is held during translation and survives fork.
  void lock() override { internals.lock(); }
  void unlock() override { internals.unlock(); }

  // The guest's base is not yet chosen when the plugin is installed.
  MappedFiles& files() override {
    return files_ ? *files_ : files_.emplace("/proc/self", *internals.guest_base);
  }

  std::vector<GuestCode> CodeIn(AddressRange range) override {
    std::vector<GuestCode> code;
    for (AddressRange rest : ExecutableRanges(range)) {
      for (const HostMapping& file : files().In(rest)) {
        AddAnonymous({rest.start, file.range.start}, code);
        code.push_back({file.Part(rest, /*executable=*/true)});
        rest.start = file.range.end;
      }
      AddAnonymous(rest, code);
    }
    return code;
  }

  AddressRange MappingOf(uint64_t address) override {
    const int flags = FlagsOf(address);
    if (flags == 0) return {};
    // Thousands of coroutines' stacks may lie in one run, so its pages are probed only once.
    const auto around = [&](uint64_t page) {
      const auto [known, last] = Overlapping(runs_, {page, page + 1}, std::identity());
      return known == last ? AddressRange{page, page + kGuestPageSize} : known->second;
    };
    AddressRange run = around(PageStart(address));
    while (FlagsOf(run.start - kGuestPageSize) == flags)
      run.start = around(run.start - kGuestPageSize).start;
    while (FlagsOf(run.end) == flags) run.end = around(run.end).end;
    NoteChange(run);
    return runs_[run.end] = run;
  }

  void NoteChange(AddressRange range) override {
    CutOut(runs_, range, std::identity(),
           [](AddressRange /*run*/, AddressRange part) { return part; });
  }

  AddressRange ProgramCode() override {
    return {internals.start_of_code(), internals.end_of_code()};
  }

 private:
  std::optional<MappedFiles> files_;
  std::map<uint64_t, AddressRange> runs_;  // Each of one protection, by their ends.
};

// In a CPU's flags for translation, the lowest bits limit the instructions of a block. A block is
// found by its flags too, and is chained only to those that have the same, so both kinds can exist
// at once. Other threads inherit their creator's flags.
constexpr uint32_t kOneInstruction = 1;

// curr_cflags() returns that field with a few low bits added. Given a CPU whose every word holds
// its own index, it tells where the field is.
uint32_t& TranslationFlagsOf(void* cpu) {
  static const uint32_t kIndex = [] {
    constexpr int kShift = 20;
    std::vector<uint32_t> numbered(size_t{1} << (32 - kShift));
    for (uint32_t index = 0; index < numbered.size(); ++index) numbered[index] = index << kShift;
    return internals.block_flags(numbered.data()) >> kShift;
  }();
  return static_cast<uint32_t*>(cpu)[kIndex];
}

void* CpuAt(unsigned cpu_index) { return internals.get_cpu(static_cast<int>(cpu_index)); }

Bytes CodeOf(const qemu_plugin_insn* instruction) {
  return {internals.code_of(instruction), qemu_plugin_insn_size(instruction)};
}

class InternalCpu final : public InspectedCpu {
 public:
  InternalCpu(const Architecture& arch, unsigned index);
  InternalCpu(const InternalCpu&) = delete;
  InternalCpu& operator=(const InternalCpu&) = delete;
  ~InternalCpu() override;

  uint64_t ReadRegister(int gdb_number) const override;
  const uint8_t* HomeOf(int gdb_number) const override { return homes_.at(gdb_number).place; }
  [[gnu::flatten]] void ReadRegisters(std::span<const int> gdb_numbers,
                                      uint64_t* values) const override {
    for (const int number : gdb_numbers)
      *values++ = number == kNoRegister ? 0 : ReadRegister(number);
  }
  void WriteRegister(int gdb_number, uint64_t value) override;
  Bytes Memory(uint64_t address, uint64_t size) const override;
  void WriteMemory(uint64_t address, Bytes bytes) override;
  const Homes& ShowRegisters() override { return shown_; }
  uintptr_t guest_base() const override { return *internals.guest_base; }

 private:
  uint64_t CallAccessor(int gdb_number) const;
  const uint8_t* FindInState(int gdb_number);

  void* state_;
  Array* buffer_;
  // Where each register is kept, by GDB's number, or null. The accessor takes ten times as long.
  struct Home {
    const uint8_t* place = nullptr;
    int size = 0;
  };
  std::vector<Home> homes_;
  Homes shown_{};
};

InternalCpu::InternalCpu(const Architecture& arch, unsigned index)
    : InspectedCpu(arch), state_(CpuAt(index)), buffer_(internals.new_array()) {
  const auto settle = [&](int gdb_number, Home home) {
    homes_.resize(std::max<size_t>(homes_.size(), gdb_number + 1));
    homes_[gdb_number] = home;
  };
  for (const Register& reg : arch.registers) {
    const bool is_hidden = internals.hidden.stride != 0 && reg.gdb >= internals.hidden.first;
    if (reg.gdb < 0 || (!is_hidden && (reg.dwarf == kNoRegister || reg.dwarf == arch.pc))) continue;
    const uint8_t* home = FindInState(is_hidden ? internals.hidden.anchor : reg.gdb);
    if (is_hidden && home != nullptr)
      home +=
          internals.hidden.offset + (reg.gdb - internals.hidden.first) * internals.hidden.stride;
    settle(reg.gdb, {home, arch.word_size});
    if (reg.dwarf != kNoRegister) shown_[reg.dwarf] = home;
  }
  const Target& target = TargetOf(arch);
  for (size_t i = 0; i < target.vector_homes.size(); ++i)
    shown_[kFirstVector + i] = homes_[target.vector_anchor].place + target.vector_homes[i].offset;
  for (const auto& [gdb_number, offset] : target.narrow_homes)
    settle(gdb_number, {homes_[0].place + offset, sizeof(uint32_t)});
}

// The layout of QEMU's CPU object is private, so the register is found by a mark put in it.
const uint8_t* InternalCpu::FindInState(int gdb_number) {
  const uint64_t mark = 0x7472'7565'7374'6160 & arch().word_mask();
  const uint64_t value = ReadRegister(gdb_number);
  WriteRegister(gdb_number, mark);
  const Bytes state(static_cast<const uint8_t*>(state_), malloc_usable_size(state_));
  ByteReader in(state, std::endian::native);
  while (in.ok() && in.Word(arch().word_size) != mark) continue;
  WriteRegister(gdb_number, value);
  return in.ok() ? &state[in.position() - arch().word_size] : nullptr;
}

InternalCpu::~InternalCpu() { internals.free_array(buffer_); }

uint64_t InternalCpu::ReadRegister(int gdb_number) const {
  if (static_cast<size_t>(gdb_number) < homes_.size() && homes_[gdb_number].place != nullptr) {
    const Home& home = homes_[gdb_number];
    return ByteReader({home.place, sizeof(uint64_t)}, std::endian::native).Word(home.size);
  }
  return CallAccessor(gdb_number);
}

[[gnu::noinline]] uint64_t InternalCpu::CallAccessor(int gdb_number) const {
  buffer_->length = 0;
  const int size = internals.read_register(state_, buffer_, gdb_number);
  return ByteReader({buffer_->data, buffer_->length}, arch().byte_order).Word(size);
}

void InternalCpu::WriteRegister(int gdb_number, uint64_t value) {
  ByteWriter bytes(arch().byte_order);
  internals.write_register(state_, bytes.Word(arch().word_size, value).bytes().data(), gdb_number);
}

Bytes InternalCpu::Memory(uint64_t address, uint64_t size) const {
  uint64_t end = address;
  while (end - address < size && (FlagsOf(end) & kPageReadable)) end = PageEnd(end + 1);
  return {HostPointerOf(address), std::min(size, end - address)};
}

void InternalCpu::WriteMemory(uint64_t address, Bytes bytes) {
  if (Memory(address, bytes.size()).size() != bytes.size()) return;
  std::memcpy(HostPointerOf(address), bytes.data(), bytes.size());
}

class InternalsAdapter final : public Adapter {
 public:
  InternalsAdapter(Channel& channel, const ProcessStart& start, Callbacks callbacks)
      : callbacks_(callbacks) {
    if (channel.settings().is_traced) process_.emplace(channel, space_, start);
  }

  TracedProcess& process() override { return *process_; }
  uint64_t FindGuestBase(qemu_plugin_tb* /*block*/) override { return *internals.guest_base; }

  void Instrument(qemu_plugin_tb* block) override {
    const std::lock_guard lock(space_);
    Instruction& first =
        process_->Translate(qemu_plugin_tb_vaddr(block), CodeOf(qemu_plugin_tb_get_insn(block, 0)));
    const size_t size = qemu_plugin_tb_n_insns(block);
    if (size == 1) {
      return qemu_plugin_register_vcpu_tb_exec_cb(block, callbacks_.before_instruction,
                                                  kCallbackReadsRegisters, &first);
    }
    // The last may be only the part of an x86 instruction that lies before a page's end. Such a
    // block is never known.
    std::vector<Block::Code> code;
    for (size_t index = 0; index < size; ++index) {
      const qemu_plugin_insn* instruction = qemu_plugin_tb_get_insn(block, index);
      code.push_back({internals.address_of(instruction), HashOfCode(CodeOf(instruction))});
    }
    Block& whole = blocks_.try_emplace({&first, code}, code).first->second;
    qemu_plugin_register_vcpu_tb_exec_cb(block, callbacks_.before_block, kCallbackReadsRegisters,
                                         &whole);
    constexpr int kAdd = 0;
    internals.add_inline(qemu_plugin_tb_get_insn(block, size - 1), kAdd, &whole.unfinished,
                         UINT64_MAX);
  }

  void RunBlocks(unsigned cpu_index) override {
    void* cpu = CpuAt(cpu_index);
    TranslationFlagsOf(cpu) &= ~kOneInstruction;
    internals.leave_soon(cpu);
  }

  void RunSingly(unsigned cpu_index, void* return_address) override {
    void* cpu = CpuAt(cpu_index);
    TranslationFlagsOf(cpu) |= kOneInstruction;
    internals.leave_now(cpu, return_address);
  }

  std::unique_ptr<InspectedCpu> StartCpu(unsigned cpu_index) override {
    // -singlestep would also have each instruction look the next one up.
    if (process_ && !std::exchange(has_started_, true)) {
      TranslationFlagsOf(CpuAt(cpu_index)) |= kOneInstruction;
      *internals.single_step = 0;
    }
    highest_index_ = std::max<unsigned>(highest_index_, cpu_index);
    return std::make_unique<InternalCpu>(*internals.arch, cpu_index);
  }

  // QEMU drops the parent's other threads, but not from its table for plugins. The child's next
  // thread would take one of their numbers, and fail an assertion there.
  void BeginChild() override {
    constexpr unsigned kYetToRun = 64;
    for (unsigned index = 0; index <= highest_index_ + kYetToRun; ++index) {
      if (void* cpu = CpuAt(index)) parents_cpus_.push_back(cpu);
    }
  }

  void FinishChild(unsigned cpu_index) override {
    for (void* cpu : std::exchange(parents_cpus_, {})) {
      if (cpu != CpuAt(cpu_index)) internals.forget_cpu(cpu);
    }
  }

 private:
  PageTable space_;
  std::optional<TracedProcess> process_;
  const Callbacks callbacks_;
  // QEMU may translate the same code again and again.
  std::map<std::pair<const Instruction*, std::vector<Block::Code>>, Block> blocks_;
  bool has_started_ = false;
  std::atomic<unsigned> highest_index_ = 0;
  std::vector<void*> parents_cpus_;
};

}  // namespace

std::unique_ptr<Adapter> AdaptToInternals(Channel& channel, const ProcessStart& start,
                                          Callbacks callbacks) {
  if (!Bind(TargetOf(channel.settings()))) return nullptr;
  return std::make_unique<InternalsAdapter>(channel, start, callbacks);
}

}  // namespace truestack::qemu
