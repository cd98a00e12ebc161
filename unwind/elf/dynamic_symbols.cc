#include "unwind/elf/dynamic_symbols.h"

#include <elf.h>

#include <algorithm>
#include <map>

namespace truestack {
namespace {

// The last chain of the highest bucket ends at the last symbol, with a hash whose low bit is set.
uint64_t CountByGnuHash(ByteReader table, int word_size) {
  const uint32_t buckets = table.U32();
  const uint32_t first_hashed = table.U32();
  const uint32_t filter_words = table.U32();
  table.Skip(4 + uint64_t{filter_words} * word_size);
  uint64_t count = 0;
  for (ByteReader in(table.TakeArray(buckets, 4), table.order()); !in.done();)
    count = std::max<uint64_t>(count, in.U32());
  if (count < first_hashed) return first_hashed;
  table.Skip((count - first_hashed) * 4);
  while (table.ok() && !(table.U32() & 1)) ++count;
  return count + 1;
}

}  // namespace

std::vector<ElfSymbol> DynamicCodeSymbols(const ElfFile& file) {
  const int word = file.word_size();
  std::map<uint64_t, uint64_t> tags;
  for (ByteReader in(file.FindSegment(PT_DYNAMIC).bytes, file.byte_order()); !in.done();) {
    const uint64_t tag = in.Word(word);
    if (tag == DT_NULL) break;
    tags[tag] = in.Word(word);
  }
  const auto table = [&](uint64_t tag) {
    return ByteReader(tags.contains(tag) ? file.BytesAt(tags[tag]) : Bytes(), file.byte_order());
  };
  // Nothing gives the number of symbols but the tables for looking them up. s390x's has wide words.
  const int hash_word = file.machine() == EM_S390 ? word : 4;
  uint64_t left = tags.contains(DT_GNU_HASH) ? CountByGnuHash(table(DT_GNU_HASH), word)
                                             : table(DT_HASH).At(hash_word).Word(hash_word);
  constexpr size_t kLongestName = 1 << 16;
  const ByteReader names = table(DT_STRTAB);
  std::vector<ElfSymbol> symbols;
  for (ByteReader in = table(DT_SYMTAB); left > 0; --left) {
    const ByteReader entry = in.Slice(word == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
    if (!in.ok()) break;
    const uint8_t info = entry.At(word == 8 ? 4 : 12).U8();
    const uint16_t section = entry.At(word == 8 ? 6 : 14).U16();
    const uint64_t value = entry.At(word).Word(word);
    const uint64_t size = entry.At(size_t{2} * word).Word(word);
    if ((ELF64_ST_TYPE(info) != STT_FUNC && ELF64_ST_TYPE(info) != STT_GNU_IFUNC) ||
        section == SHN_UNDEF)
      continue;
    const std::string_view rest =
        AsText(names.At(entry.At(0).U32()).Rest()).substr(0, kLongestName);
    const std::string_view name = ByteReader(AsBytes(rest)).CString();
    if (!name.empty())
      symbols.push_back({name, value, size, value + size, ELF64_ST_BIND(info), true});
  }
  return symbols;
}

}  // namespace truestack
