#include "unwind/repro/module_excerpt.h"

#include <elf.h>

#include "unwind/elf/file_digest.h"
#include "unwind/elf/plt.h"
#include "unwind/repro/source_excerpt.h"
#include "unwind/repro/table_excerpt.h"

namespace truestack {
namespace {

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
  for (const auto& [name, start, end, thumb, is_label] : functions) {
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

}  // namespace

SparseFile ExcerptOf(const Module& module, AddressRanges kept,
                     const std::map<uint64_t, Symbolized>& names) {
  SparseElf out(*module.file());
  AddBuildId(out);
  AddPlt(kept, out);
  AddBytesAndSymbols(module, kept, out);
  AddTables(module, kept, out);
  AddSourcePlaces(names, out);
  return out.Finish();
}

}  // namespace truestack
