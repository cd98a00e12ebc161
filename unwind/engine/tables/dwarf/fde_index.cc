#include "unwind/engine/tables/dwarf/fde_index.h"

#include <dwarf.h>

#include <algorithm>

#include "unwind/engine/tables/sorted_table.h"

namespace truestack {

CfiSection DebugFrameOf(const Module& module) {
  const Architecture* arch = module.file()->arch();
  Section section = module.file()->FindSection(".debug_frame");
  const ElfFile* debug_file = section.bytes.empty() ? module.debug_file() : nullptr;
  if (debug_file != nullptr && debug_file->arch() == arch)
    section = debug_file->FindSection(".debug_frame");
  return {section, false, arch};
}

FdeIndex FdeIndex::OfEhFrame(const ElfFile& file) {
  const CfiSection header = {file.eh_frame_header(), true, file.arch()};
  ByteReader in = header.At(0);
  const uint8_t version = in.U8();
  const uint8_t pointer_encoding = in.U8();
  const uint8_t count_encoding = in.U8();
  const uint8_t table_encoding = in.U8();
  const uint64_t address = header.ReadPointer(in, pointer_encoding);
  const Bytes table = in.TakeArray(header.ReadPointer(in, count_encoding), 8);
  if (table.empty() || version != 1 || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
    return FdeIndex({file.FindSection(".eh_frame"), true, file.arch()});
  }
  // Going by the segment works in a file that has lost its section headers.
  return {{{address, file.BytesAt(address)}, true, file.arch()}, header.section.address, table};
}

FdeIndex::FdeIndex(const CfiSection& section) : section_(section) {
  for (const uint64_t offset : EntryOffsets(section_)) {
    const std::optional<Fde> fde = DecodeFde(section_, offset);
    // Linkers leave the entries of discarded functions at address 0.
    if (fde && fde->start != 0 && fde->start < fde->end) entries_.push_back({fde->start, offset});
  }
  std::stable_sort(entries_.begin(), entries_.end(),
                   [](const Entry& a, const Entry& b) { return a.start < b.start; });
}

FdeIndex::Entry FdeIndex::At(size_t index) const {
  if (table_.empty()) return entries_[index];
  ByteReader in = ByteReader(table_, section_.arch->byte_order).At(index * 8);
  const uint64_t start = table_base_ + in.S32();
  return {start & section_.arch->code_address_mask,
          table_base_ + in.S32() - section_.section.address};
}

std::optional<Fde> FdeIndex::Find(uint64_t address) const {
  const size_t after = CountUpTo(size(), address, [&](size_t index) { return At(index).start; });
  // An empty function can share its start with the next one.
  for (size_t index = after; index > 0 && At(index - 1).start == At(after - 1).start; --index) {
    const std::optional<Fde> fde = DecodeFde(section_, At(index - 1).offset);
    if (fde && address >= fde->start && address < fde->end) return fde;
  }
  return std::nullopt;
}

}  // namespace truestack
