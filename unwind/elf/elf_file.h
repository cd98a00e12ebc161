// An ELF file of any class and byte order, widened to 64 bits. The adapter over libelf.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "unwind/arch/architecture.h"
#include "unwind/io/byte_reader.h"
#include "unwind/io/descriptor.h"

struct Elf;
struct Elf_Scn;

namespace truestack {

class FileWatch;
class MappedFile;

// libelf and libdw load parts of a file on first use, and are not built to be shared by threads.
// Whatever calls them on a file that other threads may see holds this lock.
[[nodiscard]] std::unique_lock<std::recursive_mutex> LockLibelf();

// Part of a file, with the address that it was linked at.
struct Section {
  uint64_t address = 0;
  Bytes bytes;

  bool Contains(uint64_t at) const { return at - address < bytes.size(); }
};

struct ElfSymbol {
  std::string_view name;
  uint64_t value;  // With the Thumb bit.
  uint64_t size;
  uint64_t section_end;
  int binding;
  bool is_function;  // False for a bare label in code.
};

// A word that the loader fills with a function's address.
struct ImportSlot {
  uint64_t address;
  std::string_view name;  // Empty for an indirect function of this file, which `addend` locates.
  std::optional<uint64_t> addend;  // None where the slot itself holds it.
};

class ElfFile {
 public:
  struct Segment {
    Section loaded;
    uint64_t file_offset;
    uint64_t memory_size;
    bool executable;
    bool writable;
  };

  // Fails with kResourceExhausted if the file is past a limit.
  static absl::StatusOr<std::unique_ptr<ElfFile>> Open(const std::string& path);
  // For a file that exists only in memory. `name` stands for its path.
  static absl::StatusOr<std::unique_ptr<ElfFile>> FromImage(std::string name, std::string image);

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  const std::string& path() const { return path_; }
  // Null for an architecture with no description.
  const Architecture* arch() const { return arch_; }
  int machine() const { return machine_; }
  int word_size() const { return word_size_; }
  std::endian byte_order() const { return byte_order_; }
  uint64_t entry() const { return entry_; }
  // Whether the kernel could run it: an executable or shared object, whole, with an entry point.
  bool is_runnable() const { return is_runnable_; }
  // These are empty where the file has none.
  std::string_view interpreter() const { return interpreter_; }
  std::string_view build_id() const { return build_id_; }
  Section eh_frame_header() const;
  // The first of a type other than PT_LOAD.
  Section FindSegment(uint32_t type) const;

  // The loadable ones, code first.
  const std::vector<Segment>& segments() const { return segments_; }
  Bytes image() const;
  Elf* handle() const { return elf_; }
  // The same, once the sections that libdw cannot expand by itself are plain.
  Elf* HandleForLibdw() const;

  // The link-time address of a byte that is loaded from `file_offset`.
  std::optional<uint64_t> AddressOfOffset(uint64_t file_offset) const;
  std::optional<uint64_t> OffsetOfAddress(uint64_t address) const;
  // The loaded bytes from `address` to the end of its segment.
  Bytes BytesAt(uint64_t address) const;
  // From now on, BytesAt() appends each address that it is asked for. Null turns that off.
  void LogReadsTo(std::vector<uint64_t>* log) const { read_log_ = log; }

  // Decompresses where needed. Empty if the section is absent, damaged or has no contents.
  Section FindSection(std::string_view name) const;
  // For a table that a segment locates too, and so outlives the section headers.
  Section FindSectionOrSegment(std::string_view name, uint32_t type) const;
  bool HasSection(std::string_view name) const;
  // Whether it has a program's sections but not their contents, as `--only-keep-debug` leaves it.
  bool is_debug_only() const;
  // Those that hold instructions or, in a file with no section headers, such segments.
  std::vector<Section> CodeSections() const;
  // The symbols of .symtab and .dynsym that are defined in code.
  std::vector<ElfSymbol> CodeSymbols() const;
  std::vector<ImportSlot> ImportSlots() const;
  void ForEachImportSlot(absl::FunctionRef<void(const ImportSlot&)> visit) const;

 private:
  ElfFile(std::string path, Elf* elf);
  void Expand(Elf_Scn* section) const;
  absl::Status ReadHeaders(uint64_t file_size);
  absl::StatusOr<Bytes> MapSegments(uint64_t file_size);

  std::string path_;
  std::string owned_image_;
  std::unique_ptr<FileWatch> watch_;
  // Only for a file too large to map whole. libelf then reads each section when it is first used.
  Descriptor descriptor_;
  std::unique_ptr<MappedFile> mapped_segments_;
  Elf* elf_;
  const Architecture* arch_ = nullptr;
  int machine_ = 0;
  int word_size_ = 0;
  std::endian byte_order_ = std::endian::little;
  uint64_t entry_ = 0;
  bool is_runnable_ = false;
  std::string_view interpreter_;
  std::string_view build_id_;
  std::map<uint32_t, Section> other_segments_;
  mutable std::vector<std::unique_ptr<uint8_t[]>> expanded_;
  std::vector<Segment> segments_;
  mutable std::vector<uint64_t>* read_log_ = nullptr;
};

}  // namespace truestack
