#include "unwind/elf/size_limits.h"

#include <gelf.h>
#include <lzma.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

constexpr uint64_t kMaxHeaders = 1 << 18;

// Nothing asks libelf for these, and a large array of zeros in one may well be stored as a hole.
bool IsProgramData(const char* name) {
  constexpr std::string_view kNames[] = {".data", ".rodata", ".ldata", ".lrodata"};
  return name != nullptr && std::ranges::find(kNames, name) != std::end(kNames);
}

constexpr uint64_t kMaxXzIndex = 64 << 20;

Bytes StoredBytes(Elf_Scn* section) {
  const Elf_Data* data = elf_getdata(section, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const uint8_t*>(data->d_buf), data->d_size};
}

uint64_t SizeInHeader(Elf_Scn* section) {
  GElf_Chdr header;
  return gelf_getchdr(section, &header) == nullptr ? 0 : header.ch_size;
}

uint64_t SizeByName(Elf_Scn* section, std::string_view name) {
  if (name == ".gnu_debugdata") return ExpandedSizeOfXz(StoredBytes(section));
  // GNU's older form is "ZLIB", and then the size.
  if (!name.starts_with(".zdebug")) return 0;
  return ByteReader(StoredBytes(section), std::endian::big).At(4).U64();
}

// Fails if the sections and notes that may be read take more than `limit` bytes together.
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

// Fails if the compressed sections and the MiniDebugInfo together take more than `limit` bytes.
absl::Status CheckExpandedSize(const std::string& path, Elf* elf, uint64_t limit) {
  uint64_t left = limit;
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  // Looking up a name expands the table of names, so those that need none come first.
  for (const bool by_name : {false, true}) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr) continue;
      const bool is_flagged = (header.sh_flags & SHF_COMPRESSED) != 0;
      const char* name = by_name ? elf_strptr(elf, names, header.sh_name) : nullptr;
      if (by_name ? name == nullptr : !is_flagged) continue;
      // Else a MiniDebugInfo could hide its size under another layer.
      if (by_name && is_flagged && name == std::string_view(".gnu_debugdata"))
        elf_compress(section, 0, 0);
      const uint64_t size = by_name ? SizeByName(section, name) : SizeInHeader(section);
      if (size > left) {
        return absl::ResourceExhaustedError(absl::StrCat(
            path, ": its compressed sections would expand to more than ", limit >> 20, " MiB"));
      }
      left -= size;
    }
  }
  return absl::OkStatus();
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

uint64_t ExpandedSizeOfXz(Bytes stream) {
  const ByteReader in(stream);
  const uint64_t footer_offset = stream.size() - uint64_t{LZMA_STREAM_HEADER_SIZE};
  const Bytes footer = in.At(footer_offset).Rest();
  lzma_stream_flags flags;
  if (footer.empty() || lzma_stream_footer_decode(&flags, footer.data()) != LZMA_OK) return 0;
  const Bytes stored = in.At(footer_offset - flags.backward_size).Take(flags.backward_size);
  lzma_index* index = nullptr;
  uint64_t memory_limit = kMaxXzIndex;
  size_t read = 0;
  if (lzma_index_buffer_decode(&index, &memory_limit, nullptr, stored.data(), &read,
                               stored.size()) != LZMA_OK) {
    return 0;
  }
  const uint64_t size = lzma_index_uncompressed_size(index);
  lzma_index_end(index, nullptr);
  return size;
}

absl::Status CheckProportion(const std::string& path, Elf* elf, uint64_t size, uint64_t stored) {
  // DWARF shrinks 3 to 10 times, and zlib allows 1,000.
  constexpr uint64_t kMaxRatio = 32;
  constexpr uint64_t kAlwaysAllowed = 64 << 20;
  const uint64_t limit = std::max(kAlwaysAllowed, kMaxRatio * stored);
  RETURN_IF_ERROR(CheckClaimedSize(path, elf, size, limit));
  return CheckExpandedSize(path, elf, limit);
}

}  // namespace truestack
