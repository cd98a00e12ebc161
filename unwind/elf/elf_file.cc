#include "unwind/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "unwind/elf/compressed_section.h"
#include "unwind/elf/dynamic_symbols.h"
#include "unwind/elf/size_limits.h"
#include "unwind/io/memory_room.h"
#include "unwind/io/regular_file.h"
#include "unwind/io/status_macros.h"

namespace truestack {
namespace {

// .symtab spells a versioned symbol "memcpy@@GLIBC_2.14", and .dynsym plain "memcpy".
std::string_view WithoutVersion(std::string_view name) { return name.substr(0, name.find('@', 1)); }

// GNU's older form of compression renames .debug_info to .zdebug_info.
bool IsCompressedNameOf(std::string_view name, std::string_view other) {
  return other.starts_with(".zdebug") && name.starts_with(".debug") &&
         other.substr(2) == name.substr(1);
}

// Null if there is none.
Elf_Scn* SectionNamed(Elf* elf, std::string_view name, GElf_Shdr& header) {
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return nullptr;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (gelf_getshdr(section, &header) == nullptr) continue;
    const char* found = elf_strptr(elf, names, header.sh_name);
    if (found != nullptr && (found == name || IsCompressedNameOf(name, found))) return section;
  }
  return nullptr;
}

// Null if the section is damaged.
Elf_Data* ContentsOf(Elf_Scn* section, const GElf_Shdr& header) {
  errno = 0;
  const bool is_plain = !(header.sh_flags & SHF_COMPRESSED) || elf_compress(section, 0, 0) >= 0;
  Elf_Data* data = is_plain ? elf_getdata(section, nullptr) : nullptr;
  if (data == nullptr) ExpectNoFailedAllocation();
  return data;
}

void VisitImportSlots(Elf* elf, Elf_Scn* table, const GElf_Shdr& header,
                      absl::FunctionRef<void(const ImportSlot&)> visit) {
  Elf_Data* relocations = ContentsOf(table, header);
  Elf_Scn* symbol_section = elf_getscn(elf, header.sh_link);
  GElf_Shdr symbols_header = {};
  gelf_getshdr(symbol_section, &symbols_header);
  const bool is_table =
      symbols_header.sh_type == SHT_DYNSYM || symbols_header.sh_type == SHT_SYMTAB;
  Elf_Data* symbols = is_table ? elf_getdata(symbol_section, nullptr) : nullptr;
  const auto append = [&](const auto& relocation, std::optional<uint64_t> addend) {
    GElf_Sym symbol;
    const int index = static_cast<int>(GELF_R_SYM(relocation.r_info));
    const char* name = index == STN_UNDEF || gelf_getsym(symbols, index, &symbol) == nullptr
                           ? nullptr
                           : elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
    visit({relocation.r_offset, name == nullptr ? "" : name, addend});
  };
  GElf_Rela with_addend;
  GElf_Rel plain;
  for (int index = 0; gelf_getrela(relocations, index, &with_addend) != nullptr; ++index)
    append(with_addend, with_addend.r_addend);
  for (int index = 0; gelf_getrel(relocations, index, &plain) != nullptr; ++index)
    append(plain, std::nullopt);
}

void AppendCodeSymbols(Elf* elf, Elf_Scn* table, const GElf_Shdr& header,
                       std::vector<ElfSymbol>& symbols) {
  Elf_Data* data = ContentsOf(table, header);
  Elf_Scn* names = elf_getscn(elf, header.sh_link);
  GElf_Shdr names_header;
  if (gelf_getshdr(names, &names_header) == nullptr || names_header.sh_type != SHT_STRTAB ||
      ContentsOf(names, names_header) == nullptr) {
    return;
  }
  if (data != nullptr) symbols.reserve(symbols.size() + data->d_size / sizeof(Elf64_Sym));
  GElf_Sym symbol;
  GElf_Shdr home;
  int home_index = -1;
  for (int index = 0; data != nullptr && gelf_getsym(data, index, &symbol) != nullptr; ++index) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
    if (std::exchange(home_index, symbol.st_shndx) != symbol.st_shndx &&
        gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) == nullptr) {
      home = {};
    }
    const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
    // Arm's mapping symbols, such as $t and $d, mark kinds of content and name nothing.
    if (!(home.sh_flags & SHF_EXECINSTR) || name == nullptr || *name == '\0' || *name == '$')
      continue;
    symbols.push_back({.name = WithoutVersion(name),
                       .value = symbol.st_value,
                       .size = symbol.st_size,
                       .section_end = home.sh_addr + home.sh_size,
                       .binding = GELF_ST_BIND(symbol.st_info),
                       .is_function = type != STT_NOTYPE});
  }
}

}  // namespace

std::unique_lock<std::recursive_mutex> LockLibelf() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

ElfFile::ElfFile(std::string path, Elf* elf) : path_(std::move(path)), elf_(elf) {}

absl::StatusOr<std::unique_ptr<ElfFile>> ElfFile::Open(const std::string& path) {
  // Most of a larger file is DWARF, which may never be needed.
  constexpr uint64_t kAlwaysMapped = 64 << 20;
  ASSIGN_OR_RETURN(Descriptor opened, OpenRegularFile(path));
  const int fd = opened.get();
  const uint64_t size = std::max<off_t>(lseek(fd, 0, SEEK_END), 0);
  const bool is_mapped = size <= kAlwaysMapped || HasRoomToSpare(size);
  std::unique_ptr<ElfFile> file(new ElfFile(path, nullptr));
  file->watch_ = std::make_unique<FileWatch>(path, fd);
  if (!is_mapped) file->descriptor_ = std::move(opened);
  absl::Status status = CheckHeaderCounts(path, [fd](uint64_t offset, size_t wanted) {
    std::string bytes(wanted, '\0');
    bytes.resize(std::max<ssize_t>(pread(fd, bytes.data(), wanted, static_cast<off_t>(offset)), 0));
    return bytes;
  });
  if (status.ok()) {
    elf_version(EV_CURRENT);
    file->elf_ = elf_begin(fd, is_mapped ? ELF_C_READ_MMAP_PRIVATE : ELF_C_READ, nullptr);
    status = CheckProportion(path, file->elf_, size, StoredSize(fd));
  }
  if (status.ok()) status = file->ReadHeaders(size);
  // A system-wide recording names more files than a process may keep open.
  if (is_mapped) elf_cntl(file->elf_, ELF_C_FDDONE);
  RETURN_IF_ERROR(status);
  return file;
}

absl::StatusOr<std::unique_ptr<ElfFile>> ElfFile::FromImage(std::string name, std::string image) {
  const size_t size = image.size();
  RETURN_IF_ERROR(CheckHeaderCounts(name, [&](uint64_t offset, size_t wanted) {
    return image.substr(std::min<uint64_t>(offset, size), wanted);
  }));
  elf_version(EV_CURRENT);
  std::unique_ptr<ElfFile> file(new ElfFile(std::move(name), nullptr));
  file->owned_image_ = std::move(image);
  file->elf_ = elf_memory(file->owned_image_.data(), size);
  RETURN_IF_ERROR(CheckProportion(file->path_, file->elf_, size, size));
  RETURN_IF_ERROR(file->ReadHeaders(size));
  return file;
}

ElfFile::~ElfFile() { elf_end(elf_); }

Bytes ElfFile::image() const {
  const auto lock = LockLibelf();
  size_t size = 0;
  errno = 0;
  const char* data = elf_rawfile(elf_, &size);
  if (data == nullptr) ExpectNoFailedAllocation();
  return AsBytes({data, size});
}

// The start of the file, up to the end of its last segment.
absl::StatusOr<Bytes> ElfFile::MapSegments(uint64_t file_size) {
  if (!descriptor_) return image();
  uint64_t end = 0;
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf_, index, &segment) != nullptr; ++index)
    end = std::max(end, std::min(segment.p_offset + segment.p_filesz, file_size));
  ASSIGN_OR_RETURN(mapped_segments_, MappedFile::Map(path_, descriptor_.get(), end));
  return mapped_segments_->bytes();
}

absl::Status ElfFile::ReadHeaders(uint64_t file_size) {
  GElf_Ehdr header;
  if (gelf_getehdr(elf_, &header) == nullptr) {
    return absl::InvalidArgumentError(path_ + ": not an ELF file");
  }
  machine_ = header.e_machine;
  word_size_ = header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
  byte_order_ = header.e_ident[EI_DATA] == ELFDATA2MSB ? std::endian::big : std::endian::little;
  entry_ = header.e_entry;
  arch_ = ArchitectureOfElf(machine_, word_size_, byte_order_);

  ASSIGN_OR_RETURN(const Bytes loaded, MapSegments(file_size));
  const ByteReader file(loaded);
  bool whole = true;
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf_, index, &segment) != nullptr; ++index) {
    const Section contents = {segment.p_vaddr, file.At(segment.p_offset).Take(segment.p_filesz)};
    whole &= contents.bytes.size() == segment.p_filesz;
    if (segment.p_type == PT_LOAD) {
      segments_.push_back({contents, segment.p_offset, segment.p_memsz,
                           (segment.p_flags & PF_X) != 0, (segment.p_flags & PF_W) != 0});
    }
    if (segment.p_type == PT_INTERP) interpreter_ = ByteReader(contents.bytes).CString();
    if (segment.p_type != PT_LOAD) other_segments_.try_emplace(segment.p_type, contents);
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

Section ElfFile::FindSegment(uint32_t type) const {
  const auto found = other_segments_.find(type);
  return found == other_segments_.end() ? Section() : found->second;
}

Section ElfFile::eh_frame_header() const { return FindSegment(PT_GNU_EH_FRAME); }

Section ElfFile::FindSectionOrSegment(std::string_view name, uint32_t type) const {
  const Section section = FindSection(name);
  return section.bytes.empty() ? FindSegment(type) : section;
}

std::optional<uint64_t> ElfFile::AddressOfOffset(uint64_t file_offset) const {
  for (const Segment& segment : segments_) {
    const uint64_t into = file_offset - segment.file_offset;
    if (into < segment.loaded.bytes.size()) return segment.loaded.address + into;
  }
  return std::nullopt;
}

std::optional<uint64_t> ElfFile::OffsetOfAddress(uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (segment.loaded.Contains(address))
      return segment.file_offset + (address - segment.loaded.address);
  }
  return std::nullopt;
}

Bytes ElfFile::BytesAt(uint64_t address) const {
  if (read_log_ != nullptr) read_log_->push_back(address);
  for (const Segment& segment : segments_) {
    const Section& loaded = segment.loaded;
    if (loaded.Contains(address)) return loaded.bytes.subspan(address - loaded.address);
  }
  return {};
}

void ElfFile::Expand(Elf_Scn* section) const {
  if (auto bytes = ExpandIfCompressed(elf_, section)) expanded_.push_back(std::move(bytes));
}

Elf* ElfFile::HandleForLibdw() const {
  const auto lock = LockLibelf();
  // libdw expands every section that it knows. These are large, and say nothing of code.
  for (const char* name : {".debug_loc", ".debug_loclists", ".debug_macro", ".debug_macinfo"}) {
    GElf_Shdr header;
    Elf_Scn* section = SectionNamed(elf_, name, header);
    if (section == nullptr || !(header.sh_flags & SHF_COMPRESSED)) continue;
    header.sh_type = SHT_NOBITS;
    gelf_update_shdr(section, &header);
  }
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;)
    Expand(section);
  return elf_;
}

Section ElfFile::FindSection(std::string_view name) const {
  const auto lock = LockLibelf();
  GElf_Shdr header;
  Elf_Scn* section = SectionNamed(elf_, name, header);
  if (section == nullptr || header.sh_type == SHT_NOBITS) return {};
  Expand(section);
  gelf_getshdr(section, &header);
  // That fails, and changes nothing, once it has been done.
  size_t names = 0;
  elf_getshdrstrndx(elf_, &names);
  if (elf_strptr(elf_, names, header.sh_name) != name) elf_compress_gnu(section, 0, 0);
  const Elf_Data* data = ContentsOf(section, header);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {header.sh_addr, {static_cast<const uint8_t*>(data->d_buf), data->d_size}};
}

bool ElfFile::HasSection(std::string_view name) const {
  const auto lock = LockLibelf();
  GElf_Shdr header;
  return SectionNamed(elf_, name, header) != nullptr && header.sh_type != SHT_NOBITS;
}

bool ElfFile::is_debug_only() const {
  const auto lock = LockLibelf();
  GElf_Shdr header;
  return SectionNamed(elf_, ".text", header) != nullptr && header.sh_type == SHT_NOBITS;
}

std::vector<Section> ElfFile::CodeSections() const {
  const auto lock = LockLibelf();
  std::vector<Section> code;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || !(header.sh_flags & SHF_EXECINSTR)) continue;
    const Bytes bytes = ByteReader(BytesAt(header.sh_addr)).Take(header.sh_size);
    if (!bytes.empty() && header.sh_type != SHT_NOBITS) code.push_back({header.sh_addr, bytes});
  }
  if (elf_nextscn(elf_, nullptr) != nullptr) return code;
  for (const Segment& segment : segments_) {
    if (segment.executable) code.push_back(segment.loaded);
  }
  return code;
}

std::vector<ImportSlot> ElfFile::ImportSlots() const {
  std::vector<ImportSlot> slots;
  ForEachImportSlot([&](const ImportSlot& slot) { slots.push_back(slot); });
  return slots;
}

void ElfFile::ForEachImportSlot(absl::FunctionRef<void(const ImportSlot&)> visit) const {
  const auto lock = LockLibelf();
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || !(header.sh_flags & SHF_ALLOC)) continue;
    if (header.sh_type == SHT_REL || header.sh_type == SHT_RELA)
      VisitImportSlots(elf_, section, header, visit);
  }
}

std::vector<ElfSymbol> ElfFile::CodeSymbols() const {
  const auto lock = LockLibelf();
  std::vector<ElfSymbol> symbols;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
      AppendCodeSymbols(elf_, section, header, symbols);
    }
  }
  return elf_nextscn(elf_, nullptr) != nullptr ? symbols : DynamicCodeSymbols(*this);
}

}  // namespace truestack
