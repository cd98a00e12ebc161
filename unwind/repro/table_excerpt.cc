#include "unwind/repro/table_excerpt.h"

#include <dwarf.h>
#include <elf.h>

#include <utility>

#include "unwind/engine/tables/dwarf/entries.h"
#include "unwind/engine/tables/dwarf/fde_index.h"

namespace truestack {
namespace {

struct CfiExcerpt {
  ByteWriter bytes;
  std::vector<std::pair<uint64_t, uint64_t>> starts_and_offsets;  // Of the FDEs.
};

// Entries refer to code and to each other by distance, so none may move. A CIE that nothing uses
// fills the space between them, and its nops compress to nothing.
void PadTo(uint64_t offset, const CfiSection& section, ByteWriter& out) {
  constexpr uint64_t kSmallestCie = 13;
  const uint64_t gap = offset - out.size();
  if (gap < kSmallestCie) {
    out.Append(section.section.bytes.subspan(out.size(), gap));
    return;
  }
  out.U32(gap - 4)
      .U32(section.is_eh_frame ? 0 : UINT32_MAX)
      .U8(1)
      .CString("")
      .Uleb(1)
      .Sleb(1)
      .U8(0);
  out.Zeros(gap - kSmallestCie);
}

CfiExcerpt ExcerptOf(const CfiSection& section, const AddressRanges& code) {
  CfiExcerpt excerpt = {ByteWriter(section.arch->byte_order)};
  const std::vector<uint64_t> offsets = EntryOffsets(section);
  std::map<uint64_t, uint64_t> ends_by_offset;
  for (const uint64_t offset : offsets) {
    const std::optional<Fde> fde = DecodeFde(section, offset);
    if (!fde || fde->start == 0 || !code.Overlaps(fde->start, fde->end)) continue;
    excerpt.starts_and_offsets.emplace_back(fde->start, offset);
    ends_by_offset[offset] = fde->program.end;
    const auto after_cie = std::lower_bound(offsets.begin(), offsets.end(), fde->cie.program.begin);
    ends_by_offset[after_cie[-1]] = fde->cie.program.end;
  }
  for (const auto& [offset, end] : ends_by_offset) {
    if (offset < excerpt.bytes.size()) continue;  // A damaged table's entries may overlap.
    PadTo(offset, section, excerpt.bytes);
    excerpt.bytes.Append(section.At(offset).Take(end - offset));
  }
  if (section.is_eh_frame && excerpt.bytes.size() + 4 <= section.section.bytes.size())
    excerpt.bytes.U32(0);
  return excerpt;
}

// A file that has lost its section headers still has the pointer in its index.
Section EhFrameOf(const ElfFile& file) {
  if (const Section named = file.FindSection(".eh_frame"); !named.bytes.empty()) return named;
  const CfiSection index = {file.eh_frame_header(), true, file.arch()};
  ByteReader in = index.At(4);
  const uint64_t address = index.ReadPointer(in, index.At(1).U8());
  return in.ok() ? Section{address, file.BytesAt(address)} : Section{};
}

void AddEhFrame(const AddressRanges& code, SparseElf& out) {
  const ElfFile& file = out.original();
  const Section whole = EhFrameOf(file);
  CfiExcerpt excerpt = ExcerptOf({whole, true, file.arch()}, code);
  out.Replace({".eh_frame", SHT_PROGBITS}, whole.address, excerpt.bytes.bytes());

  const uint64_t base = file.eh_frame_header().address;
  ByteWriter index = out.Writer();
  index.U8(1).U8(DW_EH_PE_pcrel | DW_EH_PE_sdata4).U8(DW_EH_PE_udata4);
  index.U8(DW_EH_PE_datarel | DW_EH_PE_sdata4);
  index.U32(whole.address - (base + 4)).U32(excerpt.starts_and_offsets.size());
  std::sort(excerpt.starts_and_offsets.begin(), excerpt.starts_and_offsets.end());
  for (const auto& [start, offset] : excerpt.starts_and_offsets)
    index.U32(start - base).U32(whole.address + offset - base);
  if (index.size() <= file.eh_frame_header().bytes.size())
    out.Replace({".eh_frame_hdr", SHT_PROGBITS}, base, index.bytes(), PT_GNU_EH_FRAME);
}

void AddDebugFrame(const Module& module, const AddressRanges& code, SparseElf& out) {
  const CfiExcerpt excerpt = ExcerptOf(DebugFrameOf(module), code);
  if (excerpt.bytes.size() > 0) out.Append({".debug_frame", SHT_PROGBITS}, excerpt.bytes.bytes());
}

// An entry covers all the code up to the next, so one that says "cannot unwind" ends each run.
void AddExidx(const AddressRanges& code, SparseElf& out) {
  constexpr uint32_t kCannotUnwind = 1;
  constexpr uint32_t kIsInline = 0x80000000;
  constexpr uint64_t kUsualExtabEntry = 32;  // The engine's reads keep the rest of a longer one.
  const Section whole = out.original().FindSection(".ARM.exidx");
  const auto word_at = [&](uint64_t offset) { return ByteReader(whole.bytes).At(offset).U32(); };
  const auto target_of = [&](uint64_t offset) -> uint32_t {
    return whole.address + offset + (static_cast<int32_t>(word_at(offset) << 1) >> 1);
  };
  ByteWriter index = out.Writer();
  const auto point_to = [&](uint32_t target) {
    index.U32((target - (whole.address + index.size())) & ~kIsInline);
  };
  bool in_run = false;
  for (uint64_t offset = 0; offset + 8 <= whole.bytes.size(); offset += 8) {
    const uint64_t end = offset + 16 <= whole.bytes.size() ? target_of(offset + 8) : UINT32_MAX;
    const bool is_kept = code.Overlaps(target_of(offset), end);
    if (!std::exchange(in_run, is_kept) && !is_kept) continue;
    point_to(target_of(offset));
    const uint32_t word = is_kept ? word_at(offset + 4) : kCannotUnwind;
    if (word == kCannotUnwind || (word & kIsInline) != 0) {
      index.U32(word);
      continue;
    }
    const uint32_t entry = target_of(offset + 4);
    point_to(entry);
    const uint64_t size =
        std::min<uint64_t>(kUsualExtabEntry, out.original().BytesAt(entry).size());
    out.Keep({".ARM.extab", SHT_PROGBITS}, entry, size);
  }
  out.Replace({".ARM.exidx", SHT_ARM_EXIDX}, whole.address, index.bytes(), PT_ARM_EXIDX);
}

}  // namespace

void AddTables(const Module& module, const AddressRanges& code, SparseElf& out) {
  if (module.file()->arch() == nullptr) return;
  AddEhFrame(code, out);
  AddDebugFrame(module, code, out);
  AddExidx(code, out);
}

}  // namespace truestack
