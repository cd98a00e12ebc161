#include "unwind/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>

#include "tools/libraries/status_macros.h"
#include "unwind/elf/regular_file.h"

namespace truestack {
namespace {

void AppendCodeSymbols(Elf* elf, Elf_Scn* table, const GElf_Shdr& header,
                       std::vector<ElfSymbol>& symbols) {
  Elf_Data* data = elf_getdata(table, nullptr);
  GElf_Sym symbol;
  for (int index = 0; data != nullptr && gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
    GElf_Shdr home;
    if (gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) == nullptr) continue;
    const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
    // Arm's mapping symbols, such as $t and $d, mark kinds of content and name nothing.
    if (!(home.sh_flags & SHF_EXECINSTR) || name == nullptr || *name == '\0' || *name == '$')
      continue;
    symbols.push_back({.name = name,
                       .value = symbol.st_value,
                       .size = symbol.st_size,
                       .section_end = home.sh_addr + home.sh_size,
                       .binding = GELF_ST_BIND(symbol.st_info),
                       .is_function = type != STT_NOTYPE});
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<ElfFile>> ElfFile::Open(const std::string& path) {
  ASSIGN_OR_RETURN(const int fd, OpenRegularFile(path));
  elf_version(EV_CURRENT);
  std::unique_ptr<ElfFile> file(new ElfFile(path, elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, nullptr)));
  const absl::Status status = file->ReadHeaders();
  // A system-wide recording names more files than a process may keep open.
  elf_cntl(file->elf_, ELF_C_FDDONE);
  close(fd);
  RETURN_IF_ERROR(status);
  return file;
}

ElfFile::~ElfFile() { elf_end(elf_); }

absl::Status ElfFile::ReadHeaders() {
  GElf_Ehdr header;
  if (gelf_getehdr(elf_, &header) == nullptr) {
    return absl::InvalidArgumentError(path_ + ": not an ELF file");
  }
  machine_ = header.e_machine;
  word_size_ = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
  byte_order_ = header.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little;
  entry_ = header.e_entry;

  size_t size = 0;
  const char* data = elf_rawfile(elf_, &size);
  const ByteReader image(AsBytes({data, size}));
  bool whole = true;
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf_, index, &segment) != nullptr; ++index) {
    const Section contents = {segment.p_vaddr, image.At(segment.p_offset).Take(segment.p_filesz)};
    whole &= contents.bytes.size() == segment.p_filesz;
    if (segment.p_type == PT_LOAD) {
      segments_.push_back({contents, segment.p_offset, (segment.p_flags & PF_X) != 0});
    }
    if (segment.p_type == PT_INTERP) interpreter_ = ByteReader(contents.bytes).CString();
    if (segment.p_type == PT_GNU_EH_FRAME) eh_frame_header_ = contents;
  }
  is_runnable_ = (header.e_type == ET_EXEC || header.e_type == ET_DYN) && whole && entry_ != 0 &&
                 !segments_.empty();
  // Segments may share file bytes, and the addresses we are asked about are those of code.
  std::stable_partition(segments_.begin(), segments_.end(),
                        [](const Segment& candidate) { return candidate.executable; });

  const void* id = nullptr;
  if (const ssize_t length = dwelf_elf_gnu_build_id(elf_, &id); length > 0) {
    build_id_ = {static_cast<const char*>(id), static_cast<size_t>(length)};
  }
  return absl::OkStatus();
}

std::optional<uint64_t> ElfFile::AddressOfOffset(uint64_t file_offset) const {
  for (const Segment& segment : segments_) {
    const uint64_t into = file_offset - segment.file_offset;
    if (into < segment.loaded.bytes.size()) return segment.loaded.address + into;
  }
  return std::nullopt;
}

Bytes ElfFile::BytesAt(uint64_t address) const {
  for (const Segment& segment : segments_) {
    const Section& loaded = segment.loaded;
    if (loaded.Contains(address)) return loaded.bytes.subspan(address - loaded.address);
  }
  return {};
}

Section ElfFile::FindSection(std::string_view name) const {
  size_t names = 0;
  if (elf_getshdrstrndx(elf_, &names) != 0) return {};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    const char* found = elf_strptr(elf_, names, header.sh_name);
    if (found == nullptr || found != name) continue;
    if ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0) return {};
    const Elf_Data* data = elf_getdata(section, nullptr);
    if (data == nullptr || data->d_buf == nullptr) return {};
    return {header.sh_addr, {static_cast<const uint8_t*>(data->d_buf), data->d_size}};
  }
  return {};
}

std::vector<ElfSymbol> ElfFile::CodeSymbols() const {
  std::vector<ElfSymbol> symbols;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
      AppendCodeSymbols(elf_, section, header, symbols);
    }
  }
  return symbols;
}

}  // namespace truestack
