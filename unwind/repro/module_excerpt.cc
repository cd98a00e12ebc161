#include "unwind/repro/module_excerpt.h"

#include <dwarf.h>
#include <elf.h>

#include "unwind/elf/build_identity.h"
#include "unwind/elf/plt.h"
#include "unwind/engine/tables/module_tables.h"
#include "unwind/repro/sparse_elf.h"

namespace truestack {
namespace {

constexpr uint16_t kDwarfVersion = 4;

enum Abbreviation : uint8_t { kUnit = 1, kFunction, kInlinedCall };

// Every entry opens with a name and a range of addresses.
ByteWriter Abbreviations() {
  ByteWriter out;
  const auto add = [&](Abbreviation code, int tag, std::initializer_list<uint8_t> more) {
    out.U8(code).U8(tag).U8(DW_CHILDREN_yes).U8(DW_AT_name).U8(DW_FORM_string);
    out.U8(DW_AT_low_pc).U8(DW_FORM_addr).U8(DW_AT_high_pc).U8(DW_FORM_data1);
    out.Append(more).U16(0);
  };
  add(kUnit, DW_TAG_compile_unit, {DW_AT_stmt_list, DW_FORM_sec_offset});
  add(kFunction, DW_TAG_subprogram, {});
  add(kInlinedCall, DW_TAG_inlined_subroutine,
      {DW_AT_call_file, DW_FORM_udata, DW_AT_call_line, DW_FORM_udata});
  return out.U8(0);
}

// One unit for each instruction.
class Units {
 public:
  explicit Units(const SparseElf& elf)
      : word_size_(elf.original().word_size()), info_(elf.Writer()), lines_(elf.Writer()) {}

  void Add(uint64_t address, const Symbolized& name) {
    const std::vector<InlinedCall>& calls = name.place.inlined;
    files_.clear();
    ByteWriter unit(info_.order());
    const auto open = [&](Abbreviation code, std::string_view text) -> ByteWriter& {
      return unit.U8(code).CString(text).Word(word_size_, address).U8(1);
    };
    unit.U16(kDwarfVersion).U32(0).U8(word_size_);
    open(kUnit, name.place.source.file).U32(lines_.size());
    open(kFunction, name.symbol);
    // Each function's line is where it calls the next.
    SourceLine source = name.place.source;
    for (auto call = calls.rbegin(); call != calls.rend(); source = call++->source)
      open(kInlinedCall, call->function).Uleb(NumberOf(source.file)).Uleb(source.line);
    unit.Zeros(2 + calls.size());
    info_.U32(unit.size()).Append(unit.bytes());
    AddLineTable(address, source);
  }

  const ByteWriter& info() const { return info_; }
  const ByteWriter& lines() const { return lines_; }

 private:
  // An unknown file gets a number that no table has.
  uint64_t NumberOf(std::string_view file) {
    if (file.empty()) return UINT16_MAX;
    files_.push_back(file);
    return files_.size();
  }

  void AddLineTable(uint64_t address, const SourceLine& source) {
    ByteWriter program(lines_.order());
    if (!source.file.empty()) {
      program.U8(0).Uleb(1 + word_size_).U8(DW_LNE_set_address).Word(word_size_, address);
      program.U8(DW_LNS_set_file).Uleb(NumberOf(source.file));
      program.U8(DW_LNS_advance_line).Sleb(int64_t{source.line} - 1).U8(DW_LNS_copy);
      program.U8(DW_LNS_advance_pc).Uleb(1).U8(0).Uleb(1).U8(DW_LNE_end_sequence);
    }
    // Steps of one byte, no use for special opcodes, and the operand counts of the standard ones.
    constexpr uint8_t kParameters[] = {1, 1, 1, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    ByteWriter header;
    header.Append(kParameters).U8(0);
    for (const std::string_view file : files_) header.CString(file).Zeros(3);
    header.U8(0);
    lines_.U32(6 + header.size() + program.size()).U16(kDwarfVersion).U32(header.size());
    lines_.Append(header.bytes()).Append(program.bytes());
  }

  const int word_size_;
  ByteWriter info_;
  ByteWriter lines_;
  std::vector<std::string_view> files_;  // Of the current unit.
};

// Writes the least DWARF that gives the instructions their source lines and inlined calls.
void AddSourcePlaces(const std::map<uint64_t, Symbolized>& names, SparseElf& out) {
  Units units(out);
  for (const auto& [address, name] : names) {
    if (!name.place.source.file.empty() || !name.place.inlined.empty()) units.Add(address, name);
  }
  if (units.info().size() == 0) return;
  out.Append({".debug_abbrev", SHT_PROGBITS}, Abbreviations().bytes());
  out.Append({".debug_info", SHT_PROGBITS}, units.info().bytes());
  out.Append({".debug_line", SHT_PROGBITS}, units.lines().bytes());
}

class SymbolSection {
 public:
  explicit SymbolSection(SparseElf& out) : out_(out), symbols_(out.Writer()) {
    Add("", 0, 0, 0, SHN_UNDEF);
  }

  // Returns its index.
  uint32_t Add(std::string_view name, uint64_t value, uint64_t size, uint8_t info,
               uint16_t section) {
    symbols_.U32(names_.size());
    names_.CString(name);
    if (out_.original().word_size() == 8) {
      symbols_.U8(info).U8(0).U16(section).U64(value).U64(size);
    } else {
      symbols_.U32(value).U32(size).U8(info).U8(0).U16(section);
    }
    return count_++;
  }

  // Returns the section's index.
  uint32_t Finish(const char* name, uint32_t type, const char* names_section) {
    const uint32_t names = out_.Append({names_section, SHT_STRTAB}, names_.bytes());
    return out_.Append({name, type, 0, names, 1, symbols_.size() / count_}, symbols_.bytes());
  }

 private:
  SparseElf& out_;
  ByteWriter symbols_;
  ByteWriter names_;
  uint32_t count_ = 0;
};

// A stub is known by the relocation of its slot. Were one left out, its neighbour would name it.
void AddRelocations(const std::vector<PltStub>& stubs, SparseElf& out) {
  if (stubs.empty()) return;
  const int word = out.original().word_size();
  const bool has_addends = stubs.front().slot.addend.has_value();
  const Section never_lazy = out.original().FindSection(".plt.got");
  SymbolSection imports(out);
  std::map<std::string, ByteWriter> tables;
  for (const auto& [start, end, slot] : stubs) {
    const std::string name = std::string(has_addends ? ".rela" : ".rel") +
                             (never_lazy.Contains(start) ? ".dyn" : ".plt");
    ByteWriter& table = tables.try_emplace(name, out.Writer()).first->second;
    const uint64_t symbol = imports.Add(slot.name, 0, 0, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0);
    table.Word(word, slot.address).Word(word, symbol << (word == 8 ? 32 : 8));
    if (has_addends) table.Word(word, slot.addend.value_or(0));
  }
  const uint32_t symbols = imports.Finish(".dynsym", SHT_DYNSYM, ".dynstr");
  const uint32_t type = has_addends ? SHT_RELA : SHT_REL;
  const uint64_t entry_size = word * (has_addends ? 3 : 2);
  for (const auto& [name, table] : tables)
    out.Append({name, type, SHF_ALLOC, symbols, 0, entry_size}, table.bytes());
}

void AddPlt(AddressRanges& kept, SparseElf& out) {
  const ElfFile& file = out.original();
  const std::vector<PltStub> stubs = FindPltStubs(file);
  AddRelocations(stubs, out);
  for (const auto& [start, end, slot] : stubs) {
    if (!slot.name.empty()) continue;
    // The stub of an indirect function is named after its resolver.
    if (!slot.addend) kept.Add(slot.address, slot.address + file.word_size());
    const uint64_t resolver = ResolverOf(slot, file);
    kept.Add(resolver, resolver + 1);
  }
  // i686's stubs count from the start of one of these.
  for (const char* name : {".got", ".got.plt"}) {
    const Section got = file.FindSection(name);
    out.Keep({name, SHT_PROGBITS}, got.address, std::min<size_t>(got.bytes.size(), 4));
  }
  for (const char* name : kPltSections) {
    const Section plt = file.FindSection(name);
    const uint64_t entry_size = file.machine() == EM_X86_64 || file.machine() == EM_386 ? 16 : 0;
    out.Keep({name, SHT_PROGBITS, SHF_EXECINSTR, 0, 0, entry_size}, plt.address, plt.bytes.size());
    kept.Add(plt.address, plt.address + plt.bytes.size());
  }
}

// A section for each run, so that a disassembler too sees only real bytes.
void AddBytesAndSymbols(const Module& module, AddressRanges& kept, SparseElf& out) {
  std::vector<FunctionSymbol> functions;
  for (const FunctionSymbol& function : module.symbols().functions()) {
    if (kept.Overlaps(function.start, function.end)) functions.push_back(function);
  }
  // A symbol must lie in a section.
  for (const FunctionSymbol& function : functions) kept.Add(function.start, function.start + 1);

  std::map<uint64_t, uint32_t> sections_by_end;
  for (const LoadSegment& segment : LoadSegmentsOf(out.original())) {
    const bool is_code = (segment.flags & PF_X) != 0;
    const SparseElf::SectionHeader header = {is_code ? ".text" : ".rodata", SHT_PROGBITS,
                                             is_code ? uint64_t{SHF_EXECINSTR} : 0};
    kept.ForEachWithin(segment.address, segment.end(), [&](uint64_t start, uint64_t end) {
      sections_by_end[end] = out.Keep(header, start, end - start);
    });
  }
  SymbolSection symbols(out);
  for (const auto& [name, start, end, thumb, is_label, is_local] : functions) {
    const auto section = sections_by_end.upper_bound(start);
    if (section == sections_by_end.end()) continue;
    symbols.Add(name, start | (thumb ? 1 : 0), end - start,
                ELF64_ST_INFO(STB_GLOBAL, is_label ? STT_NOTYPE : STT_FUNC), section->second);
  }
  symbols.Finish(".symtab", SHT_SYMTAB, ".strtab");
}

void AddBuildId(SparseElf& out) {
  const std::string_view id = out.original().build_id();
  if (id.empty()) {
    out.Append({kDigestSection, SHT_PROGBITS}, AsBytes(DigestOf(out.original())));
    return;
  }
  ByteWriter note = out.Writer();
  note.U32(4).U32(id.size()).U32(NT_GNU_BUILD_ID).CString("GNU").Append(AsBytes(id)).Align(4);
  out.Append({".note.gnu.build-id", SHT_NOTE}, note.bytes());
}

// Takes each table's entries for the code that is kept.
class SparseTables final : public TableExcerpt {
 public:
  SparseTables(const AddressRanges& code, SparseElf& out) : code_(code), out_(out) {}

  bool HasCodeWithin(uint64_t start, uint64_t end) const override {
    return code_.Overlaps(start, end);
  }
  void Keep(const char* section, uint64_t address, uint64_t size) override {
    out_.Keep({section, SHT_PROGBITS}, address, size);
  }
  void Replace(const char* section, uint32_t section_type, uint32_t segment_type, uint64_t address,
               Bytes bytes) override {
    out_.Replace({section, section_type}, address, bytes, segment_type);
  }
  void Append(const char* section, Bytes bytes) override {
    out_.Append({section, SHT_PROGBITS}, bytes);
  }

 private:
  const AddressRanges& code_;
  SparseElf& out_;
};

void AddTables(const Module& module, const AddressRanges& code, SparseElf& out) {
  if (module.file()->arch() == nullptr) return;
  SparseTables excerpt(code, out);
  const ModuleTables tables(module);
  for (const auto& table : tables.all()) table->CopyTo(excerpt);
}

}  // namespace

SparseFile ExcerptOf(const Module& module, AddressRanges kept,
                     const std::map<uint64_t, Symbolized>& names) {
  SparseElf out(*module.file());
  AddBuildId(out);
  // These say how to decode the instructions.
  if (const Section attributes = module.file()->FindSection(".riscv.attributes");
      !attributes.bytes.empty())
    out.Append({".riscv.attributes", SHT_PROGBITS}, attributes.bytes);
  AddPlt(kept, out);
  AddBytesAndSymbols(module, kept, out);
  AddTables(module, kept, out);
  AddSourcePlaces(names, out);
  return out.Finish();
}

}  // namespace truestack
