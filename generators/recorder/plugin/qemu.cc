#include "generators/recorder/plugin/qemu.h"

#include <dlfcn.h>
#include <malloc.h>

#include <algorithm>
#include <cstring>

#include "unwind/arch/byte_writer.h"

namespace truestack::qemu {

// The public part of GLib's GByteArray.
struct Cpu::ByteArray {
  uint8_t* data;
  unsigned length;
};

namespace {

constexpr uint64_t kPageSize = 4096;
constexpr int kPageReadable = 1;
constexpr int kPageExecutable = 4;

// Addresses are as wide as the guest's. They travel in 64-bit registers either way.
using RegionCallback = int (*)(void* data, uint64_t start, uint64_t end, uint64_t flags);

struct Internals {
  const Architecture* arch;
  HiddenRegisters hidden;
  void* (*get_cpu)(int index);
  int (*read_register)(void* cpu, Cpu::ByteArray* out, int number);
  int (*write_register)(void* cpu, const uint8_t* value, int number);
  void (*lock)();
  void (*unlock)();
  int (*page_flags)(uint64_t address);
  int (*walk_regions)(void* data, RegionCallback);
  Cpu::ByteArray* (*new_array)();
  void (*free_array)(Cpu::ByteArray*);
  uint32_t (*block_flags)(const void* cpu);
  int* single_step;
  const uintptr_t* guest_base;
  const uint8_t* default_sigreturn;
  const uint8_t* default_rt_sigreturn;
} internals;

uint8_t* HostPointerOf(uint64_t guest_address) {
  return reinterpret_cast<uint8_t*>(
      HostAddressOf(guest_address));  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

std::string Bind(const Target& target) {
  std::string missing;
  const auto bind = [&]<typename Pointer>(Pointer& pointer, const std::string& name) {
    pointer = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name.c_str()));
    if (pointer == nullptr) missing = name;
  };
  const std::string prefix(target.qemu_register_prefix);
  internals.arch = target.arch;
  internals.hidden = target.hidden_registers;
  bind(internals.get_cpu, "qemu_get_cpu");
  bind(internals.read_register, prefix + "_cpu_gdb_read_register");
  bind(internals.write_register, prefix + "_cpu_gdb_write_register");
  bind(internals.lock, "mmap_lock");
  bind(internals.unlock, "mmap_unlock");
  bind(internals.page_flags, "page_get_flags");
  bind(internals.walk_regions, "walk_memory_regions");
  bind(internals.new_array, "g_byte_array_new");
  bind(internals.free_array, "g_byte_array_unref");
  bind(internals.block_flags, "curr_cflags");
  bind(internals.single_step, "singlestep");
  bind(internals.guest_base, "guest_base");
  bind(internals.default_sigreturn, "default_sigreturn");
  bind(internals.default_rt_sigreturn, "default_rt_sigreturn");
  return missing;
}

AddressSpaceLock::AddressSpaceLock() { internals.lock(); }
AddressSpaceLock::~AddressSpaceLock() { internals.unlock(); }

std::vector<Region> Regions() {
  std::vector<Region> regions;
  internals.walk_regions(&regions, [](void* data, uint64_t start, uint64_t end, uint64_t flags) {
    const uint64_t mask = internals.arch->word_mask();
    const Region next = {{start & mask, end & mask}, (flags & kPageExecutable) != 0};
    static_cast<std::vector<Region>*>(data)->push_back(next);
    return 0;
  });
  return regions;
}

// curr_cflags() returns a field of the CPU with a few low bits added. Given a CPU whose every word
// holds its own index, it tells where that field is.
void ChainSingleInstructions(unsigned cpu_index) {
  constexpr int kIndexShift = 20;
  constexpr uint32_t kOneInstruction = 1;
  std::vector<uint32_t> numbered(size_t{1} << (32 - kIndexShift));
  for (uint32_t index = 0; index < numbered.size(); ++index) numbered[index] = index << kIndexShift;
  const uint32_t index = internals.block_flags(numbered.data()) >> kIndexShift;
  static_cast<uint32_t*>(internals.get_cpu(static_cast<int>(cpu_index)))[index] |= kOneInstruction;
  *internals.single_step = 0;
}

uint64_t HostAddressOf(uint64_t guest_address) { return *internals.guest_base + guest_address; }

uint64_t SignalPage() {
  const auto value_of = [](const uint8_t* variable) {
    const size_t size = internals.arch->word_size;
    return ByteReader({variable, size}, std::endian::native).Word(internals.arch->word_size);
  };
  return std::max(value_of(internals.default_sigreturn), value_of(internals.default_rt_sigreturn));
}

Cpu::Cpu(const Architecture& arch, unsigned index)
    : Machine(arch),
      state_(internals.get_cpu(static_cast<int>(index))),
      buffer_(internals.new_array()) {
  for (const Register& reg : arch.registers) {
    const bool is_hidden = internals.hidden.stride != 0 && reg.gdb >= internals.hidden.first;
    if (reg.gdb < 0 || (!is_hidden && (reg.dwarf == kNoRegister || reg.dwarf == arch.pc))) continue;
    homes_.resize(std::max<size_t>(homes_.size(), reg.gdb + 1));
    const uint8_t* home = FindInState(is_hidden ? internals.hidden.anchor : reg.gdb);
    if (is_hidden && home != nullptr)
      home +=
          internals.hidden.offset + (reg.gdb - internals.hidden.first) * internals.hidden.stride;
    homes_[reg.gdb] = home;
  }
}

// The layout of QEMU's CPU object is private, so the register is found by a mark put in it.
const uint8_t* Cpu::FindInState(int gdb_number) {
  const uint64_t mark = 0x7472'7565'7374'6160 & arch().word_mask();
  const uint64_t value = ReadRegister(gdb_number);
  WriteRegister(gdb_number, mark);
  const Bytes state(static_cast<const uint8_t*>(state_), malloc_usable_size(state_));
  ByteReader in(state, std::endian::native);
  while (in.ok() && in.Word(arch().word_size) != mark) continue;
  WriteRegister(gdb_number, value);
  return in.ok() ? &state[in.position() - arch().word_size] : nullptr;
}

Cpu::~Cpu() { internals.free_array(buffer_); }

uint64_t Cpu::ReadRegister(int gdb_number) const {
  if (static_cast<size_t>(gdb_number) < homes_.size() && homes_[gdb_number] != nullptr) {
    return ByteReader({homes_[gdb_number], sizeof(uint64_t)}, std::endian::native)
        .Word(arch().word_size);
  }
  return CallAccessor(gdb_number);
}

[[gnu::noinline]] uint64_t Cpu::CallAccessor(int gdb_number) const {
  buffer_->length = 0;
  const int size = internals.read_register(state_, buffer_, gdb_number);
  return ByteReader({buffer_->data, buffer_->length}, arch().byte_order).Word(size);
}

void Cpu::WriteRegister(int gdb_number, uint64_t value) {
  ByteWriter bytes(arch().byte_order);
  internals.write_register(state_, bytes.Word(arch().word_size, value).bytes().data(), gdb_number);
}

Bytes Cpu::Memory(uint64_t address, uint64_t size) const {
  // QEMU's page table ignores the bits above its address space, so garbage could pass for a page.
  const uint64_t limit = std::min(arch().word_mask(), Bit(47));
  uint64_t end = address;
  while (end - address < size && end < limit && (internals.page_flags(end) & kPageReadable)) {
    end = (end | (kPageSize - 1)) + 1;
  }
  return {HostPointerOf(address), std::min(size, end - address)};
}

void Cpu::WriteMemory(uint64_t address, Bytes bytes) {
  if (Memory(address, bytes.size()).size() != bytes.size()) return;
  std::memcpy(HostPointerOf(address), bytes.data(), bytes.size());
}

}  // namespace truestack::qemu
