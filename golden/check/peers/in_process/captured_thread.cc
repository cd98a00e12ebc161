#include "golden/check/peers/in_process/captured_thread.h"

#include "golden/check/grade/peer_recording.h"
#include "golden/check/peers/in_process/protocol.h"

namespace truestack {

uint64_t CapturedThread::ReadRegister(int gdb_number) const {
  for (const Register& reg : arch().registers) {
    if (reg.gdb == gdb_number && reg.dwarf != kNoRegister && registers_.Has(reg.dwarf))
      return registers_[reg.dwarf];
  }
  return filler_;
}

Bytes CapturedThread::Memory(uint64_t address, uint64_t /*size*/) const {
  page_.reserve(kReplayPageSize);
  page_ = AsText(ByteWriter(arch().byte_order).Word(arch().word_size, filler_).bytes());
  while (page_.size() < kReplayPageSize) page_ += page_;
  bool has_any = false;
  const auto put = [&](uint64_t start, Bytes bytes) {
    const uint64_t first = std::max(start, address);
    const uint64_t end = std::min(start + bytes.size(), address + kReplayPageSize);
    if (first >= end) return;
    page_.replace(first - address, end - first, AsText(bytes.subspan(first - start, end - first)));
    has_any = true;
  };
  // A file's data lies above its code.
  const auto above = space_.by_end().upper_bound(address);
  if (above != space_.by_end().begin()) {
    const Mapping& code = std::prev(above)->second;
    if (const std::optional<uint64_t> bias = BiasOf(code)) {
      for (const ElfFile::Segment& segment : code.module->file()->segments())
        put(*bias + segment.loaded.address, segment.loaded.bytes);
    }
  }
  put(registers_[arch().sp], dump_);
  return has_any ? AsBytes(page_) : Bytes();
}

}  // namespace truestack
