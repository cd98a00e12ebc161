#include "generators/recorder/stub/exclusive_monitor.h"

#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

constexpr int kZeroRegister = 31;  // As a base, it is SP, which GDB also numbers 31.

// size:2 0010000 L pair Rs:5 o0 Rt2:5 Rn:5 Rt:5
struct Access {
  explicit Access(const StubCpu& cpu) {
    constexpr uint64_t kWithoutTag = Bit(56) - 1;
    const uint32_t word = ByteReader(cpu.Memory(cpu.pc(), 4)).U32();
    const auto field = [&](int shift) { return static_cast<int>(word >> shift & 31); };
    address = cpu.ReadRegister(field(5)) & kWithoutTag;
    element_size = size_t{1} << (word >> 30);
    elements = {field(0)};
    if (word & Bit(21)) elements.push_back(field(10));
    status = field(16);
  }

  size_t size() const { return element_size * elements.size(); }

  uint64_t address;
  size_t element_size;
  std::vector<int> elements;
  int status;
};

}  // namespace

void ExclusiveMonitor::BeforeLoad(const StubCpu& cpu) {
  const Access load(cpu);
  address_ = load.address;
  loaded_ = AsText(cpu.Memory(load.address, load.size()));
}

bool ExclusiveMonitor::Store(StubCpu& cpu) {
  const Access store(cpu);
  const auto holds = [&](std::string_view bytes) {
    return AsText(cpu.Memory(store.address, store.size())) == bytes;
  };
  if (std::exchange(address_, std::nullopt) != store.address || !holds(loaded_)) return false;
  ByteWriter stored;
  for (const int reg : store.elements) {
    const uint64_t value = reg == kZeroRegister ? 0 : cpu.ReadRegister(reg);
    stored.Append(ByteWriter().U64(value).bytes().first(store.element_size));
  }
  cpu.WriteMemory(store.address, stored.bytes());
  if (!holds(AsText(stored.bytes()))) return false;
  if (store.status != kZeroRegister) cpu.WriteRegister(store.status, 0);
  cpu.SetPc(cpu.pc() + 4);
  return true;
}

}  // namespace truestack
