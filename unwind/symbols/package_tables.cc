#include "unwind/symbols/package_tables.h"

#include <dwarf.h>

namespace truestack {
namespace {

// Counting from 1, or 0 if the unit is not there.
uint32_t RowOfUnit(ByteReader ids, ByteReader rows, uint32_t slots, uint64_t id) {
  // The table is hashed twice, and never full.
  const uint64_t mask = slots - 1;
  const uint64_t step = (id >> 32 & mask) | 1;
  for (uint64_t tries = 0, slot = id & mask; tries < slots; ++tries, slot = (slot + step) & mask) {
    const uint32_t row = rows.At(slot * sizeof(uint32_t)).U32();
    if (row == 0 || ids.At(slot * sizeof(uint64_t)).U64() == id) return row;
  }
  return 0;
}

CodeRanges ReadPairs(ByteReader in, const SplitAddresses& unit) {
  const uint64_t selects_base = unit.word_size == 8 ? UINT64_MAX : UINT32_MAX;
  CodeRanges ranges;
  for (uint64_t base = unit.base;;) {
    const uint64_t start = in.Word(unit.word_size);
    const uint64_t end = in.Word(unit.word_size);
    if (!in.ok()) return {};
    if (start == 0 && end == 0) return ranges;
    if (start == selects_base) {
      base = end;
    } else {
      ranges.emplace_back(base + start, base + end);
    }
  }
}

// The other kinds of entry hold addresses, which no split unit has.
CodeRanges ReadEntries(ByteReader in, const SplitAddresses& unit) {
  CodeRanges ranges;
  for (uint64_t base = unit.base;;) {
    const uint8_t kind = in.U8();
    if (!in.ok()) return {};
    if (kind == DW_RLE_end_of_list) return ranges;
    const uint64_t first = in.Uleb();
    if (kind == DW_RLE_base_addressx) {
      base = unit.At(first);
    } else if (kind == DW_RLE_offset_pair) {
      ranges.emplace_back(base + first, base + in.Uleb());
    } else if (kind == DW_RLE_startx_length) {
      ranges.emplace_back(unit.At(first), unit.At(first) + in.Uleb());
    } else if (kind == DW_RLE_startx_endx) {
      ranges.emplace_back(unit.At(first), unit.At(in.Uleb()));
    } else {
      return {};
    }
  }
}

}  // namespace

std::optional<UnitParts> FindInPackageIndex(ByteReader index, uint64_t unit_id) {
  // Version 2 fills the word, and version 5 only its first half.
  const bool is_gnu = index.At(0).U32() == 2;
  const bool is_standard = index.U16() == 5;
  index.Skip(2);
  const uint32_t columns = index.U32();
  const uint32_t units = index.U32();
  const uint32_t slots = index.U32();
  if (!(is_gnu || is_standard) || columns == 0 || !std::has_single_bit(slots)) return std::nullopt;
  const uint64_t row_size = uint64_t{columns} * sizeof(uint32_t);
  const auto table = [&](uint64_t count, uint64_t size) {
    return ByteReader(index.TakeArray(count, size), index.order());
  };
  const ByteReader ids = table(slots, sizeof(uint64_t));
  const ByteReader rows = table(slots, sizeof(uint32_t));
  ByteReader kinds = table(columns, sizeof(uint32_t));
  const ByteReader all_offsets = table(units, row_size);
  const ByteReader all_sizes = table(units, row_size);
  const uint32_t row = index.ok() ? RowOfUnit(ids, rows, slots, unit_id) : 0;
  if (row == 0 || row > units) return std::nullopt;

  constexpr uint32_t kInfo = 1;
  constexpr uint32_t kAbbreviations = 3;
  constexpr uint32_t kStringOffsets = 6;
  constexpr uint32_t kRangeLists = 8;  // In version 2, macros.
  UnitParts parts;
  ByteReader offsets = all_offsets.At((row - 1) * row_size);
  ByteReader sizes = all_sizes.At((row - 1) * row_size);
  while (!kinds.done()) {
    const uint32_t kind = kinds.U32();
    const UnitParts::Part part = {offsets.U32(), sizes.U32()};
    if (kind == kInfo) parts.info = part;
    if (kind == kAbbreviations) parts.abbreviations = part;
    if (kind == kStringOffsets) parts.string_offsets = part;
    if (kind == kRangeLists && is_standard) parts.range_lists = part;
  }
  return parts;
}

uint64_t SplitAddresses::At(uint64_t index) const {
  ByteReader in = addresses;
  in.TakeArray(index, word_size);
  return in.Word(word_size);
}

CodeRanges SplitAddresses::ListAt(uint64_t offset) const {
  return version < 5 ? ReadPairs(lists.At(offset), *this) : ReadEntries(lists.At(offset), *this);
}

// DWARF 5, section 7.28: a header, and then each list's distance from the header's end.
CodeRanges SplitAddresses::ListNumber(uint64_t index) const {
  ByteReader in = lists;
  const int offset_size = in.U32() == UINT32_MAX ? 8 : 4;
  in.Skip(offset_size == 8 ? 12 : 4);
  const uint32_t count = in.U32();
  const uint64_t first = in.position();
  in.TakeArray(index, offset_size);
  const uint64_t distance = in.Word(offset_size);
  return in.ok() && index < count ? ListAt(first + distance) : CodeRanges();
}

}  // namespace truestack
