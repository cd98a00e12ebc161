#include "unwind/engine/tables/dwarf/entries.h"

#include <dwarf.h>

#include <algorithm>
#include <utility>

#include "unwind/engine/tables/unwind_table.h"

namespace truestack {
namespace {

struct EntryHeader {
  ByteReader body;  // After the ID.
  uint64_t end;
  bool is_cie;
  uint64_t cie_offset;
};

std::optional<EntryHeader> DecodeHeader(const CfiSection& section, uint64_t offset) {
  ByteReader in = section.At(offset);
  uint64_t length = in.U32();
  const bool is_64_bit = length == UINT32_MAX;
  if (is_64_bit) length = in.U64();
  if (!in.ok() || length > in.remaining()) return std::nullopt;
  const uint64_t id_offset = in.position();
  // A length of 0 is padding or a terminator. It is no FDE, and others may follow it.
  if (length == 0) return EntryHeader{in, id_offset, true, 0};
  if (section.is_eh_frame) {
    const uint32_t id = in.U32();
    return EntryHeader{in, id_offset + length, id == 0, id_offset - id};
  }
  const uint64_t id = is_64_bit ? in.U64() : in.U32();
  return EntryHeader{in, id_offset + length, id == (is_64_bit ? UINT64_MAX : UINT32_MAX), id};
}

void DecodeAugmentation(const CfiSection& section, std::string_view letters, ByteReader& in,
                        Cie& cie) {
  if (letters.empty()) return;
  // Without 'z' there is no telling where the instructions start.
  if (letters[0] != 'z') return in.Fail();
  cie.has_augmentation_data = true;
  const uint64_t size = in.Uleb();
  ByteReader data = in;
  in.Skip(size);
  for (const char letter : letters) {
    if (letter == 'L') data.Skip(1);
    if (letter == 'P') section.ReadPointer(data, data.U8() & 0x0f);
    if (letter == 'R') cie.pointer_encoding = data.U8();
    if (letter == 'S') cie.is_signal_frame = true;
    if (letter == 'B') cie.signs_with_key_b = true;
  }
  if (!data.ok()) in.Fail();
}

std::optional<Cie> DecodeCie(const CfiSection& section, uint64_t offset) {
  std::optional<EntryHeader> header = DecodeHeader(section, offset);
  if (!header || !header->is_cie) return std::nullopt;
  ByteReader& in = header->body;
  const int version = in.U8();
  const std::string_view augmentation = in.CString();
  if (version >= 4 && (in.U8() != section.arch->word_size || in.U8() != 0)) return std::nullopt;
  Cie cie;
  cie.code_alignment = in.Uleb();
  cie.data_alignment = in.Sleb();
  cie.return_address_column = version == 1 ? in.U8() : in.Uleb();
  DecodeAugmentation(section, augmentation, in, cie);
  cie.program = {in.position(), header->end};
  if (!in.ok() || version < 1 || version > 5 || in.position() > header->end) return std::nullopt;
  return cie;
}

uint64_t ReadValue(ByteReader& in, uint8_t format, int word_size) {
  // clang-format off
  switch (format) {
    case DW_EH_PE_absptr:  return in.Word(word_size);
    case DW_EH_PE_uleb128: return in.Uleb();
    case DW_EH_PE_udata2:  return in.U16();
    case DW_EH_PE_udata4:  return in.U32();
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:  return in.U64();
    case DW_EH_PE_sleb128: return in.Sleb();
    case DW_EH_PE_sdata2:  return static_cast<int16_t>(in.U16());
    case DW_EH_PE_sdata4:  return in.S32();
    default:               in.Fail(); return 0;
  }
  // clang-format on
}

}  // namespace

uint64_t CfiSection::ReadPointer(ByteReader& in, uint8_t encoding) const {
  const uint64_t here = section.address + in.position();
  const uint64_t value = ReadValue(in, encoding & 0x0f, arch->word_size);
  const int relative_to = encoding & 0xf0;
  if (relative_to != DW_EH_PE_absptr && relative_to != DW_EH_PE_pcrel) in.Fail();
  return (relative_to == DW_EH_PE_pcrel ? here + value : value) & arch->word_mask();
}

std::optional<Fde> DecodeFde(const CfiSection& section, uint64_t offset) {
  std::optional<EntryHeader> header = DecodeHeader(section, offset);
  if (!header || header->is_cie) return std::nullopt;
  const std::optional<Cie> cie = DecodeCie(section, header->cie_offset);
  if (!cie) return std::nullopt;
  ByteReader& in = header->body;
  const uint64_t start =
      section.ReadPointer(in, cie->pointer_encoding) & section.arch->code_address_mask;
  const uint64_t size = section.ReadPointer(in, cie->pointer_encoding & 0x0f);
  if (cie->has_augmentation_data) in.Skip(in.Uleb());
  if (!in.ok() || in.position() > header->end) return std::nullopt;
  return Fde{&section, offset, *cie, start, start + size, {in.position(), header->end}};
}

std::vector<uint64_t> EntryOffsets(const CfiSection& section) {
  std::vector<uint64_t> offsets;
  // A hole in a sparse file reads as any amount of padding.
  constexpr int kMaxEmptyEntriesInARow = 1 << 14;
  uint64_t offset = 0;
  int empty_entries = 0;
  while (const auto header = DecodeHeader(section, offset)) {
    empty_entries = header->end - offset == sizeof(uint32_t) ? empty_entries + 1 : 0;
    if (empty_entries > kMaxEmptyEntriesInARow) break;
    offsets.push_back(std::exchange(offset, header->end));
  }
  return offsets;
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

[[gnu::flatten]] std::optional<Fde> FdeIndex::Find(uint64_t address) const {
  constexpr size_t kEntriesReadInASearchsTime = 128;
  const auto start_of = [&](size_t index) { return At(index).start; };
  if (searches_++ == size() / kEntriesReadInASearchsTime) buckets_ = {size(), start_of};
  const size_t after = buckets_.CountUpTo(size(), address, start_of);
  // An empty function can share its start with the next one.
  for (size_t index = after; index > 0 && At(index - 1).start == At(after - 1).start; --index) {
    const std::optional<Fde> fde = Decode(index - 1);
    if (fde && address >= fde->start && address < fde->end) return fde;
  }
  return std::nullopt;
}

}  // namespace truestack
