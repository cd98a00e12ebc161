#include "unwind/elf/test_elf.h"

namespace truestack {
namespace {

void AddSegment(int word, uint32_t type, const TestSection& section, uint64_t offset,
                ByteWriter& out) {
  out.U32(type);
  if (word == 8) out.U32(PF_R | PF_X);
  out.Word(word, offset).Word(word, section.address).Word(word, section.address);
  out.Word(word, section.bytes.size()).Word(word, section.bytes.size());
  if (word == 4) out.U32(PF_R | PF_X);
  out.Word(word, 1);
}

}  // namespace

std::string TestElf(const Architecture& arch, std::vector<TestSection> sections, uint64_t entry) {
  const int word = arch.word_size;
  const size_t segment_size = word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
  const size_t section_size = word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
  constexpr size_t kBodyOffset = sizeof(Elf64_Ehdr);

  sections.push_back({.name = ".shstrtab", .type = SHT_STRTAB});
  std::string names(1, '\0');
  for (const TestSection& section : sections) names += section.name + '\0';
  sections.back().bytes = names;

  ByteWriter body;
  ByteWriter segments(arch.byte_order);
  ByteWriter headers(arch.byte_order);
  headers.Zeros(section_size);
  for (const TestSection& section : sections) {
    const uint64_t offset = kBodyOffset + body.size();
    const uint64_t flags = section.flags | (section.address != 0 ? SHF_ALLOC | SHF_EXECINSTR : 0);
    body.Append(AsBytes(section.bytes)).Align(8);
    headers.U32(names.find('\0' + section.name + '\0') + 1).U32(section.type).Word(word, flags);
    headers.Word(word, section.address).Word(word, offset).Word(word, section.bytes.size());
    headers.U32(section.link).U32(0).Word(word, 1).Word(word, 0);
    if (section.address != 0) AddSegment(word, PT_LOAD, section, offset, segments);
    if (section.name == ".dynamic") AddSegment(word, PT_DYNAMIC, section, offset, segments);
    if (section.name == ".eh_frame_hdr")
      AddSegment(word, PT_GNU_EH_FRAME, section, offset, segments);
  }

  ByteWriter out(arch.byte_order);
  out.Append(AsBytes(ELFMAG)).U8(word == 8 ? ELFCLASS64 : ELFCLASS32);
  out.U8(arch.byte_order == std::endian::big ? ELFDATA2MSB : ELFDATA2LSB).U8(EV_CURRENT);
  out.Align(EI_NIDENT).U16(ET_DYN).U16(arch.elf_machine).U32(EV_CURRENT).Word(word, entry);
  out.Word(word, kBodyOffset + body.size());
  out.Word(word, kBodyOffset + body.size() + segments.size()).U32(0).U16(kBodyOffset);
  out.U16(segment_size).U16(segments.size() / segment_size);
  out.U16(section_size).U16(sections.size() + 1).U16(sections.size()).Align(kBodyOffset);
  out.Append(body.bytes()).Append(segments.bytes()).Append(headers.bytes());
  return std::string(AsText(out.bytes()));
}

}  // namespace truestack
