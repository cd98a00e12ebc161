#include "unwind/repro/sparse_elf.h"

#include <gelf.h>

namespace truestack {
namespace {

// A replacement lies wholly inside one run of kept bytes.
void Overlay(const Extent& replacement, Extent& run) {
  const uint64_t into = replacement.offset - run.offset;
  if (into < run.bytes.size()) run.bytes.replace(into, replacement.bytes.size(), replacement.bytes);
}

}  // namespace

std::vector<LoadSegment> LoadSegmentsOf(const ElfFile& file) {
  std::vector<LoadSegment> segments;
  GElf_Phdr header;
  for (int index = 0; gelf_getphdr(file.handle(), index, &header) != nullptr; ++index) {
    const Bytes bytes = ByteReader(file.image()).At(header.p_offset).Take(header.p_filesz);
    if (header.p_type == PT_LOAD && !bytes.empty())
      segments.push_back(
          {header.p_vaddr, header.p_offset, bytes.size(), header.p_flags, header.p_align});
  }
  return segments;
}

SparseElf::SparseElf(const ElfFile& original)
    : original_(original), segments_(LoadSegmentsOf(original)), sections_(1), tail_(Writer()) {
  tail_offset_ = sizeof(Elf64_Ehdr);
  for (const LoadSegment& segment : segments_)
    tail_offset_ = std::max(tail_offset_, (segment.offset + segment.size + 7) / 8 * 8);
  // Other tools work out where a file is loaded from its first segment.
  if (!segments_.empty())
    kept_.Add(segments_[0].address, segments_[0].address + sizeof(Elf32_Ehdr));
}

uint32_t SparseElf::Keep(SectionHeader header, uint64_t address, uint64_t size) {
  for (const LoadSegment& segment : segments_) {
    const uint64_t into = address - segment.address;
    if (size == 0 || into >= segment.size || size > segment.size - into) continue;
    kept_.Add(address, address + size);
    header.flags |= SHF_ALLOC;
    sections_.push_back({std::move(header), address, segment.offset + into, size});
    return sections_.size() - 1;
  }
  return 0;
}

uint32_t SparseElf::Replace(SectionHeader header, uint64_t address, Bytes bytes,
                            uint32_t segment_type) {
  const uint32_t index = Keep(std::move(header), address, bytes.size());
  if (index == 0) return 0;
  const uint64_t offset = sections_[index].offset;
  replaced_.push_back({offset, std::string(AsText(bytes))});
  if (segment_type != 0)
    marks_.emplace_back(segment_type, LoadSegment{address, offset, bytes.size(), PF_R, 4});
  return index;
}

uint32_t SparseElf::Append(SectionHeader header, Bytes bytes) {
  sections_.push_back({std::move(header), 0, tail_offset_ + tail_.size(), bytes.size()});
  tail_.Append(bytes).Align(8);
  return sections_.size() - 1;
}

void SparseElf::AddProgramHeader(uint32_t type, const LoadSegment& segment, ByteWriter& out) const {
  const int word = original_.word_size();
  out.U32(type);
  if (word == 8) out.U32(segment.flags);
  for (const uint64_t field :
       {segment.offset, segment.address, segment.address, segment.size, segment.size}) {
    out.Word(word, field);
  }
  if (word == 4) out.U32(segment.flags);
  out.Word(word, segment.alignment);
}

// Adds the table of their names as the last one.
ByteWriter SparseElf::SectionHeaders() {
  constexpr std::string_view kNamesSection = ".shstrtab";
  ByteWriter names;
  std::map<std::string, uint32_t, std::less<>> positions;
  const auto position_of = [&](std::string_view name) {
    const auto [entry, is_new] = positions.try_emplace(std::string(name), names.size());
    if (is_new) names.CString(name);
    return entry->second;
  };
  for (const PlacedSection& section : sections_) position_of(section.header.name);
  position_of(kNamesSection);
  Append({std::string(kNamesSection), SHT_STRTAB}, names.bytes());

  const int word = original_.word_size();
  ByteWriter out = Writer();
  for (const auto& [header, address, offset, size] : sections_) {
    out.U32(position_of(header.name)).U32(header.type).Word(word, header.flags);
    out.Word(word, address).Word(word, offset).Word(word, size).U32(header.link).U32(header.info);
    out.Word(word, header.type == SHT_NULL ? 0 : header.type == SHT_NOTE ? 4 : 1);
    out.Word(word, header.entry_size);
  }
  return out;
}

SparseFile SparseElf::Finish() {
  SparseFile file;
  ByteWriter program_headers = Writer();
  for (const LoadSegment& whole : segments_) {
    kept_.ForEachWithin(whole.address, whole.end(), [&](uint64_t start, uint64_t end) {
      const LoadSegment part = {start, whole.offset + (start - whole.address), end - start,
                                whole.flags, whole.alignment};
      AddProgramHeader(PT_LOAD, part, program_headers);
      const Bytes bytes = original_.image().subspan(part.offset, part.size);
      file.push_back({part.offset, std::string(AsText(bytes))});
      for (const Extent& replacement : replaced_) Overlay(replacement, file.back());
    });
  }
  for (const auto& [type, segment] : marks_) AddProgramHeader(type, segment, program_headers);

  const ByteWriter section_headers = SectionHeaders();
  const uint64_t program_offset = tail_offset_ + tail_.size();
  const uint64_t section_offset = tail_offset_ + tail_.Append(program_headers.bytes()).size();
  file.push_back(
      {tail_offset_, std::string(AsText(tail_.Append(section_headers.bytes()).bytes()))});

  GElf_Ehdr old;
  gelf_getehdr(original_.handle(), &old);
  const int word = original_.word_size();
  const size_t program_header_size = word == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr);
  ByteWriter header = Writer();
  header.Append(old.e_ident).U16(old.e_type).U16(old.e_machine).U32(old.e_version);
  header.Word(word, old.e_entry).Word(word, program_offset).Word(word, section_offset);
  header.U32(old.e_flags).U16(word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr));
  header.U16(program_header_size).U16(program_headers.size() / program_header_size);
  header.U16(section_headers.size() / sections_.size())
      .U16(sections_.size())
      .U16(sections_.size() - 1);
  file.push_back({0, std::string(AsText(header.bytes()))});
  return file;
}

}  // namespace truestack
