#include "unwind/engine/tables/dwarf/dwarf_table.h"

#include <dwarf.h>
#include <elf.h>

#include <algorithm>
#include <map>
#include <utility>

#include "unwind/engine/tables/dwarf/entries.h"
#include "unwind/engine/tables/dwarf/interpreter.h"
#include "unwind/io/byte_writer.h"

namespace truestack {
namespace {

constexpr std::string_view kEhFrameName = ".eh_frame";
constexpr std::string_view kDebugFrameName = ".debug_frame";

CfiSection DebugFrameOf(const Module& module) {
  const Architecture* arch = module.file()->arch();
  Section section = module.file()->FindSection(".debug_frame");
  // Android keeps that of an .oat file in its MiniDebugInfo.
  for (const auto other : {&Module::debug_file, &Module::mini_debug_info}) {
    const ElfFile* file = section.bytes.empty() ? (module.*other)() : nullptr;
    if (file != nullptr && file->arch() == arch) section = file->FindSection(".debug_frame");
  }
  return {section, false, arch};
}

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

CfiExcerpt ExcerptOf(const CfiSection& section, const TableExcerpt& out) {
  CfiExcerpt excerpt = {ByteWriter(section.arch->byte_order)};
  const std::vector<uint64_t> offsets = EntryOffsets(section);
  std::map<uint64_t, uint64_t> ends_by_offset;
  for (const uint64_t offset : offsets) {
    const std::optional<Fde> fde = DecodeFde(section, offset);
    if (!fde || fde->start == 0 || !out.HasCodeWithin(fde->start, fde->end)) continue;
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

void CopyEhFrame(const ElfFile& file, TableExcerpt& out) {
  const Section whole = EhFrameOf(file);
  CfiExcerpt excerpt = ExcerptOf({whole, true, file.arch()}, out);
  out.Replace(".eh_frame", SHT_PROGBITS, 0, whole.address, excerpt.bytes.bytes());

  const uint64_t base = file.eh_frame_header().address;
  ByteWriter index(file.byte_order());
  index.U8(1).U8(DW_EH_PE_pcrel | DW_EH_PE_sdata4).U8(DW_EH_PE_udata4);
  index.U8(DW_EH_PE_datarel | DW_EH_PE_sdata4);
  index.U32(whole.address - (base + 4)).U32(excerpt.starts_and_offsets.size());
  std::sort(excerpt.starts_and_offsets.begin(), excerpt.starts_and_offsets.end());
  for (const auto& [start, offset] : excerpt.starts_and_offsets)
    index.U32(start - base).U32(whole.address + offset - base);
  if (index.size() <= file.eh_frame_header().bytes.size())
    out.Replace(".eh_frame_hdr", SHT_PROGBITS, PT_GNU_EH_FRAME, base, index.bytes());
}

// Whether the program only defines the CFA and some slots. Most advance in their first byte.
bool HasOneRow(Bytes program) {
  for (ByteReader in(program); in.ok() && !in.done();) {
    const uint8_t opcode = in.U8();
    if (opcode == DW_CFA_nop) continue;
    const bool has_two_operands = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
                                  opcode == DW_CFA_offset_extended ||
                                  opcode == DW_CFA_offset_extended_sf;
    const bool has_one = opcode == DW_CFA_def_cfa_offset || opcode == DW_CFA_def_cfa_offset_sf ||
                         (opcode & 0xc0) == DW_CFA_offset;
    if (!has_one && !has_two_operands) return false;
    in.Uleb();
    if (has_two_operands) in.Uleb();
  }
  return true;
}

class DwarfTable final : public UnwindTable {
 public:
  explicit DwarfTable(const Module& module)
      : module_(module), eh_frame_(FdeIndex::OfEhFrame(*module.file())) {}

  Method method() const override { return Method::kCfi; }
  bool holds_only_at_calls() const override { return false; }

  std::optional<TableEntry> Find(uint64_t address) override {
    if (std::exchange(last_address_, address) == address) return last_entry_;
    last_fde_ = Search(address);
    return last_entry_ = last_fde_ ? std::optional(EntryOf(*last_fde_)) : std::nullopt;
  }

  Rule Compile(const TableEntry& entry, uint64_t address) override {
    const CfiSection& section = SectionOf(entry);
    if (last_fde_ && last_fde_->section == &section && last_fde_->offset == entry.offset)
      return CompileCfi(*last_fde_, address);
    const std::optional<Fde> fde = DecodeFde(section, entry.offset);
    return fde ? CompileCfi(*fde, address) : Rule::Stopping(Stop::kBadTable);
  }

  std::vector<TableEntry> Entries() override {
    std::vector<TableEntry> entries;
    for (const FdeIndex* index : {&eh_frame_, &debug_frame()}) {
      for (size_t i = 0; i < index->size(); ++i) {
        if (const std::optional<Fde> fde = index->Decode(i)) entries.push_back(EntryOf(*fde));
      }
    }
    return entries;
  }

  std::vector<TableRow> RowsOf(const TableEntry& entry) override {
    const std::optional<Fde> fde = DecodeFde(SectionOf(entry), entry.offset);
    if (!fde) return {{entry.start, entry.end, Rule::Stopping(Stop::kBadTable)}};
    return ReadCfiRows(*fde);
  }

  void CopyTo(TableExcerpt& excerpt) const override {
    CopyEhFrame(*module_.file(), excerpt);
    const CfiExcerpt debug_frame = ExcerptOf(DebugFrameOf(module_), excerpt);
    if (debug_frame.bytes.size() > 0) excerpt.Append(".debug_frame", debug_frame.bytes.bytes());
  }

 private:
  TableEntry EntryOf(const Fde& fde) {
    const Bytes program =
        fde.section->At(fde.program.begin).Take(fde.program.end - fde.program.begin);
    return {.table = this,
            .section = fde.section->is_eh_frame ? kEhFrameName : kDebugFrameName,
            .offset = fde.offset,
            .start = fde.start,
            .end = fde.end,
            .is_silent =
                std::ranges::all_of(program, [](uint8_t opcode) { return opcode == DW_CFA_nop; }),
            .has_one_row = HasOneRow(program)};
  }

  const CfiSection& SectionOf(const TableEntry& entry) const {
    return (entry.section == kEhFrameName ? eh_frame_ : *debug_frame_).section();
  }

  FdeIndex& debug_frame() {
    return debug_frame_ ? *debug_frame_ : debug_frame_.emplace(DebugFrameOf(module_));
  }

  std::optional<Fde> Search(uint64_t address) {
    if (std::optional<Fde> fde = eh_frame_.Find(address)) return fde;
    return debug_frame().Find(address);
  }

  const Module& module_;
  FdeIndex eh_frame_;
  std::optional<FdeIndex> debug_frame_;
  // One rule asks for its entry several times.
  std::optional<uint64_t> last_address_;
  std::optional<Fde> last_fde_;
  std::optional<TableEntry> last_entry_;
};

}  // namespace

std::unique_ptr<UnwindTable> MakeDwarfTable(const Module& module) {
  return std::make_unique<DwarfTable>(module);
}

}  // namespace truestack
