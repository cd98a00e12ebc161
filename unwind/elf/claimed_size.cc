#include "unwind/elf/claimed_size.h"

#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "unwind/io/byte_reader.h"

namespace truestack {
namespace {

constexpr uint64_t kMaxHeaders = 1 << 18;

// Nothing asks libelf for these, and a large array of zeros in one may well be stored as a hole.
bool IsProgramData(const char* name) {
  constexpr std::string_view kNames[] = {".data", ".rodata", ".ldata", ".lrodata"};
  return name != nullptr && std::ranges::find(kNames, name) != std::end(kNames);
}

}  // namespace

uint64_t StoredSize(int fd) {
  uint64_t stored = 0;
  for (off_t end = 0;;) {
    const off_t start = lseek(fd, end, SEEK_DATA);
    if (start < 0 && errno == ENXIO) return stored;
    const off_t hole = lseek(fd, start, SEEK_HOLE);
    // Some file systems cannot tell.
    if (start < end || hole <= start) return std::max<off_t>(lseek(fd, 0, SEEK_END), 0);
    stored += hole - start;
    end = hole;
  }
}

absl::Status CheckHeaderCounts(
    const std::string& path, const std::function<std::string(uint64_t offset, size_t size)>& read) {
  const std::string header = read(0, sizeof(Elf64_Ehdr));
  if (header.size() < EI_NIDENT || !header.starts_with(ELFMAG)) return absl::OkStatus();
  const int word = header[EI_CLASS] == ELFCLASS64 ? 8 : 4;
  const std::endian order = header[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little;
  const ByteReader fields(AsBytes(header), order);
  const auto field = [&](size_t offset32, size_t offset64) {
    return fields.At(word == 8 ? offset64 : offset32);
  };
  const uint64_t table =
      field(offsetof(Elf32_Ehdr, e_shoff), offsetof(Elf64_Ehdr, e_shoff)).Word(word);
  const uint16_t sections =
      field(offsetof(Elf32_Ehdr, e_shnum), offsetof(Elf64_Ehdr, e_shnum)).U16();
  const uint16_t segments =
      field(offsetof(Elf32_Ehdr, e_phnum), offsetof(Elf64_Ehdr, e_phnum)).U16();
  if (table == 0 || (sections != 0 && segments != PN_XNUM)) return absl::OkStatus();

  // Counts that need more than 16 bits are the first section's size and info.
  const std::string first = read(table, sizeof(Elf64_Shdr));
  ByteReader counts =
      ByteReader(AsBytes(first), order)
          .At(word == 8 ? offsetof(Elf64_Shdr, sh_size) : offsetof(Elf32_Shdr, sh_size));
  const uint64_t many_sections = counts.Word(word);
  counts.Skip(sizeof(Elf32_Word));
  const uint64_t many_segments = counts.U32();
  if (std::max(sections == 0 ? many_sections : 0, segments == PN_XNUM ? many_segments : 0) <=
      kMaxHeaders) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(
      absl::StrCat(path, ": more than ", kMaxHeaders, " sections or segments"));
}

absl::Status CheckClaimedSize(const std::string& path, Elf* elf, uint64_t file_size,
                              uint64_t limit) {
  uint64_t claimed = 0;
  // libelf refuses at no cost what reaches past the end.
  const auto claim = [&](uint64_t offset, uint64_t size) {
    if (claimed <= limit && offset <= file_size && size <= file_size - offset) claimed += size;
  };
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
    if (segment.p_type == PT_NOTE) claim(segment.p_offset, segment.p_filesz);
  }
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  GElf_Shdr header;
  // Names that would have to be expanded are not looked at, as their size is not yet checked.
  const bool has_names = gelf_getshdr(elf_getscn(elf, names), &header) != nullptr &&
                         !(header.sh_flags & SHF_COMPRESSED) && header.sh_size <= limit;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    const bool is_plain = header.sh_type == SHT_PROGBITS && !(header.sh_flags & SHF_COMPRESSED);
    if (!is_plain || !has_names || !IsProgramData(elf_strptr(elf, names, header.sh_name)))
      claim(header.sh_offset, header.sh_size);
  }
  if (claimed <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      path, ": its sections overlap or lie in holes, and take more than ", limit >> 20, " MiB"));
}

}  // namespace truestack
