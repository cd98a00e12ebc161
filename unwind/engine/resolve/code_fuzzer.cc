// Fuzzes the instruction decoders and the analysis of code, with each question that a walk asks.
//
// The input is a byte that picks the architecture, one of flags, one that picks the addresses, and
// then the code.
#include <dwarf.h>

#include <map>

#include "unwind/elf/test_elf.h"
#include "unwind/engine/resolve/resolver.h"
#include "unwind/engine/testing/fuzzed_rule.h"

namespace truestack {
namespace {

enum Flags {
  kThumb = 1,
  kHasSymbol = 2,
  kHasTable = 4,
  kInPlt = 8,
  kIsEntry = 16,
  kOnlyDecode = 32
};

// Low, since a search for a prologue goes back through absent code too.
constexpr uint64_t kAddress = 0x200;

std::string SymbolOf(const Architecture& arch, uint64_t value, uint64_t size) {
  constexpr uint8_t kInfo = ELF32_ST_INFO(STB_GLOBAL, STT_FUNC);
  ByteWriter out(arch.byte_order);
  out.U32(1);
  if (arch.word_size == 4) out.U32(value).U32(size);
  out.U8(kInfo).U8(0).U16(1);
  if (arch.word_size == 8) out.U64(value).U64(size);
  return std::string(AsText(out.bytes()));
}

// A table that never mentions a frame, so that nearly any code contradicts it.
std::string TableOf(const Architecture& arch, uint64_t size) {
  const int pushed = arch.pushed_by_call();
  ByteWriter cie(arch.byte_order);
  cie.U32(0).U8(1).CString("").Uleb(1).Sleb(-arch.word_size).U8(arch.return_register());
  cie.U8(DW_CFA_def_cfa).Uleb(arch.sp).Uleb(pushed + arch.register_save_area);
  if (pushed != 0) cie.U8(DW_CFA_offset | arch.pc).Uleb(1);
  ByteWriter out(arch.byte_order);
  out.U32(cie.size()).Append(cie.bytes()).U32(4 + 2 * arch.word_size);
  out.U32(out.size()).Word(arch.word_size, kAddress).Word(arch.word_size, size);
  return std::string(AsText(out.bytes()));
}

class Program final : ModuleFinder {
 public:
  Program(const Architecture& arch, int flags, Bytes code) {
    const uint64_t entry = kAddress | (arch.has_thumb() ? flags & kThumb : 0);
    std::vector<TestSection> sections = {
        {(flags & kInPlt) ? ".plt" : ".text", std::string(AsText(code)), kAddress},
        {".strtab", std::string("\0f\0", 3), 0, SHT_STRTAB}};
    if (flags & kHasSymbol)
      sections.push_back({".symtab", SymbolOf(arch, entry, code.size()), 0, SHT_SYMTAB, 0, 2});
    if (flags & kHasTable) sections.push_back({".eh_frame", TableOf(arch, code.size())});
    image_ = TestElf(arch, sections, (flags & kIsEntry) ? entry : 0);
  }

  const Module module{{"/input"}, *this};

 private:
  FoundFile FindFile(const Module&) override {
    return {FoundFile::kVerified, ElfFile::FromImage("input", std::move(image_)).value()};
  }
  std::unique_ptr<ElfFile> FindDebugFile(const Module&) override { return nullptr; }
  std::unique_ptr<ElfFile> FindSharedDebugFile(const ElfFile&) override { return nullptr; }

  std::string image_;
};

// Opening Capstone takes longer than most inputs.
Decoder* DecoderOf(const Architecture& arch) {
  static std::map<const Architecture*, std::unique_ptr<Decoder>> decoders;
  const auto [entry, is_new] = decoders.try_emplace(&arch);
  if (is_new) entry->second = MakeDecoder(arch);
  return entry->second.get();
}

// Far quicker than an analysis, so that rare encodings are met.
void DecodeEverywhere(const Architecture& arch, Decoder& decoder, bool thumb, Bytes code) {
  AbstractState state(arch);
  for (size_t offset = 0; offset < code.size(); offset += thumb ? 2 : arch.instruction_alignment) {
    const auto instruction = decoder.Decode({kAddress + offset, thumb}, code.subspan(offset));
    if (!instruction) continue;
    Require(instruction->size > 0, "an instruction has a size");
    state.Execute(*instruction);
  }
}

void Ask(Resolver& resolver, const ElfFile& file, const CodePoint& point, Bytes stack) {
  TryRule(resolver.RuleAt(point), *file.arch(), stack);
  TryRule(resolver.CheckedRuleAt(point), *file.arch(), stack);
  resolver.LinksAt(point);
  ModuleCode* code = resolver.code();
  if (code == nullptr) return;
  if (!point.is_return_address) {
    code->IsSharedWithNewThread(point.at.address);
    return;
  }
  const ModuleCode::CallTarget target = code->CallTargetBefore(point.at);
  code->AnalyzeCallee(target);
  code->StartsFunctionAround(target, kAddress);
}

}  // namespace

void Fuzz(ByteReader input) {
  constexpr uint64_t kPoints = 3;
  const Architecture& arch = *Architectures()[input.U8() % Architectures().size()];
  const int flags = input.U8();
  const uint64_t choice = input.U8();
  const Bytes code = input.Rest();
  if (code.empty()) return;
  Decoder* decoder = DecoderOf(arch);
  const bool thumb = arch.has_thumb() && (flags & kThumb);
  if (flags & kOnlyDecode) return DecodeEverywhere(arch, *decoder, thumb, code);

  const Program program(arch, flags, code);
  const ElfFile& file = *program.module.file();
  Resolver resolver(program.module, decoder, MethodSet::All());

  const uint64_t step = thumb ? 2 : arch.instruction_alignment;
  for (uint64_t index = 0; index < kPoints; ++index) {
    const uint64_t offset = (choice * step + index * code.size() / kPoints) % code.size();
    const uint64_t address = kAddress + offset / step * step;
    Ask(resolver, file, {{address}}, code);
    decoder->Disassemble({address, thumb}, file.BytesAt(address));
  }
  uint64_t calls = 0;
  for (uint64_t address = kAddress + step; address <= kAddress + code.size() && calls < kPoints;
       address += step) {
    if (!resolver.code()->reader().CallBefore({address, thumb})) continue;
    Ask(resolver, file, {{address, thumb}, /*is_return_address=*/true}, code);
    ++calls;
  }
}

}  // namespace truestack
