// Fuzzes call frame information and its expressions.
//
// The input is a byte that picks the architecture, one that picks the kind of section, and then the
// section. A header is followed by the .eh_frame that it indexes.
#include "unwind/elf/test_elf.h"
#include "unwind/engine/tables/dwarf/entries.h"
#include "unwind/engine/tables/dwarf/expression.h"
#include "unwind/engine/tables/dwarf/interpreter.h"
#include "unwind/engine/testing/fuzzed_rule.h"

namespace truestack {
namespace {

enum Kind { kEhFrame, kDebugFrame, kEhFrameHeader, kExpression, kKinds };

constexpr uint64_t kAddress = 0x1000000;

void TryAt(const FdeIndex& index, uint64_t address, const Architecture& arch, Bytes stack) {
  const std::optional<Fde> fde = index.Find(address);
  if (!fde) return;
  Require(fde->start <= address && address < fde->end, "an entry covers what it was found for");
  TryRule(CompileCfi(*fde, address), arch, stack);
}

void TryEachEntry(const CfiSection& section) {
  const FdeIndex index(section);
  for (const uint64_t offset : EntryOffsets(section)) {
    const std::optional<Fde> fde = DecodeFde(section, offset);
    if (!fde) continue;
    for (const uint64_t address : {fde->start, fde->start + 8, fde->end - 1})
      TryAt(index, address, *section.arch, section.section.bytes);
  }
}

void TryHeader(const Architecture& arch, Bytes bytes) {
  const auto file =
      ElfFile::FromImage("input",
                         TestElf(arch, {{".eh_frame_hdr", std::string(AsText(bytes)), kAddress}}))
          .value();
  const FdeIndex index = FdeIndex::OfEhFrame(*file);
  ByteReader table = ByteReader(bytes, arch.byte_order).At(12);
  for (int entry = 0; entry < 16 && !table.done(); ++entry)
    TryAt(index, kAddress + table.Slice(8).S32() + entry, arch, bytes);
}

void TryExpression(const Architecture& arch, Bytes bytes) {
  Registers registers;
  for (int reg = 0; reg < kMaxRegisters; reg += 2) registers.Set(reg, reg);
  uint64_t result = 0;
  const std::optional<Stop> stop = EvaluateExpression(ByteReader(bytes, arch.byte_order), arch,
                                                      registers, {arch, 0, bytes}, 8, result);
  Require(stop || result <= arch.word_mask(), "a result fits in a word");
}

}  // namespace

void Fuzz(ByteReader input) {
  const Architecture& arch = *Architectures()[input.U8() % Architectures().size()];
  const int kind = input.U8() % kKinds;
  const Bytes bytes = input.Rest();
  if (kind == kExpression) return TryExpression(arch, bytes);
  if (kind == kEhFrameHeader) return TryHeader(arch, bytes);
  TryEachEntry({{kAddress, bytes}, kind == kEhFrame, &arch});
}

}  // namespace truestack
