#include "generators/recorder/stub/stub_cpu.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

// Fits QEMU's packets of 4096 characters, and divides a page.
constexpr uint64_t kLargestRead = 2048;
constexpr uint64_t kLargestWrite = 1024;

constexpr uint64_t kExclusiveSize = 4;  // Of the instruction.

std::string InHex(Bytes bytes) { return absl::BytesToHexString(std::string(AsText(bytes))); }

ExclusiveAccess AccessAtPc(const StubCpu& cpu) {
  const ByteReader code(cpu.Memory(cpu.pc(), kExclusiveSize), cpu.arch().byte_order);
  return TargetOf(cpu.arch()).read_exclusive(code, cpu);
}

std::string_view BytesOf(const ExclusiveAccess& access, const StubCpu& cpu) {
  return AsText(cpu.Memory(access.address, access.element_size * access.elements.size()));
}

}  // namespace

StubCpu::StubCpu(const Architecture& arch, Remote& remote)
    : Cpu(arch),
      remote_(remote),
      pc_register_(arch.DwarfRegister(arch.pc).gdb),
      gap_(TargetOf(arch).gdb_gap),
      last_core_register_(std::max(pc_register_, arch.DwarfRegister(arch.sp).gdb)) {
  // QEMU 7.2 gives single registers only to a client that has asked for their description.
  remote_.Ask("qXfer:features:read:target.xml:0,1");
  Refresh();
}

void StubCpu::Refresh() {
  core_registers_ = remote_.Ask("g");
  const size_t size = size_t{2} * arch().word_size * (gap_.PlaceOf(last_core_register_) + 1);
  if (core_registers_.size() < size) remote_.Fail("gave too few registers");
  core_registers_.resize(size, '0');
}

uint64_t StubCpu::ReadRegister(int gdb_number) const {
  const size_t digits = size_t{2} * arch().word_size;
  const std::string bytes =
      absl::HexStringToBytes(gdb_number <= last_core_register_
                                 ? core_registers_.substr(gap_.PlaceOf(gdb_number) * digits, digits)
                                 : remote_.Ask(absl::StrCat("p", absl::Hex(gdb_number))));
  if (bytes.size() != 4 && bytes.size() != 8)
    remote_.Fail(absl::StrCat("lacks register ", gdb_number));
  return ByteReader(AsBytes(bytes), arch().byte_order).Word(bytes.size());
}

void StubCpu::WriteRegister(int gdb_number, uint64_t value) {
  const std::string hex =
      InHex(ByteWriter(arch().byte_order).Word(arch().word_size, value).bytes());
  remote_.Order(absl::StrCat("P", absl::Hex(gdb_number), "=", hex));
  if (gdb_number <= last_core_register_)
    core_registers_.replace(gap_.PlaceOf(gdb_number) * hex.size(), hex.size(), hex);
}

// A read fails as a whole, so none crosses a page.
Bytes StubCpu::Memory(uint64_t address, uint64_t size) const {
  // QEMU 7.2's page table ignores the bits above its address space, and would then fault.
  const uint64_t limit = std::min(arch().word_mask(), Bit(47));
  size = start_.Clip(address, address < limit ? std::min(size, limit - address) : 0);
  memory_.clear();
  while (memory_.size() < size) {
    const uint64_t at = address + memory_.size();
    const uint64_t part = std::min(size - memory_.size(), kLargestRead - at % kLargestRead);
    const std::string reply = remote_.Ask(absl::StrCat("m", absl::Hex(at), ",", absl::Hex(part)));
    if (reply.size() != 2 * part) break;
    memory_ += absl::HexStringToBytes(reply);
  }
  return AsBytes(memory_);
}

void StubCpu::WriteMemory(uint64_t address, Bytes bytes) {
  for (uint64_t done = 0; done < bytes.size(); done += kLargestWrite) {
    const Bytes part = bytes.subspan(done, std::min(kLargestWrite, bytes.size() - done));
    remote_.Ask(absl::StrCat("M", absl::Hex(address + done), ",", absl::Hex(part.size()), ":",
                             InHex(part)));
  }
}

void ExclusiveMonitor::BeforeLoad(const StubCpu& cpu) {
  const ExclusiveAccess load = AccessAtPc(cpu);
  address_ = load.address;
  loaded_ = BytesOf(load, cpu);
}

bool ExclusiveMonitor::Store(StubCpu& cpu) {
  const ExclusiveAccess store = AccessAtPc(cpu);
  if (std::exchange(address_, std::nullopt) != store.address || BytesOf(store, cpu) != loaded_)
    return false;
  ByteWriter stored;
  for (const uint64_t value : store.elements)
    stored.Append(ByteWriter().U64(value).bytes().first(store.element_size));
  cpu.WriteMemory(store.address, stored.bytes());
  if (BytesOf(store, cpu) != AsText(stored.bytes())) return false;
  if (store.status_register != kNoRegister) cpu.WriteRegister(store.status_register, store.success);
  cpu.SetPc(cpu.pc() + kExclusiveSize);
  return true;
}

}  // namespace truestack
