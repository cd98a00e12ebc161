// Writes an ELF file that has only some of another's loaded bytes, at the same offsets and
// addresses. Each run of them is a segment of its own, so a reader finds nothing between them
// rather than zeros.
#pragma once

#include <string>
#include <vector>

#include "unwind/elf/elf_file.h"
#include "unwind/io/byte_writer.h"
#include "unwind/repro/address_ranges.h"
#include "unwind/repro/archive.h"

namespace truestack {

struct LoadSegment {
  uint64_t address;
  uint64_t offset;
  uint64_t size;  // In the file.
  uint32_t flags;
  uint64_t alignment;

  uint64_t end() const { return address + size; }
};

// Those that lie within the file.
std::vector<LoadSegment> LoadSegmentsOf(const ElfFile& file);

class SparseElf {
 public:
  struct SectionHeader {
    std::string name;
    uint32_t type = 0;
    uint64_t flags = 0;
    uint32_t link = 0;
    uint32_t info = 0;
    uint64_t entry_size = 0;
  };

  // `original` outlives it.
  explicit SparseElf(const ElfFile& original);

  const ElfFile& original() const { return original_; }
  ByteWriter Writer() const { return ByteWriter(original_.byte_order()); }

  // These return the section's index.
  // The original's bytes. Adds nothing, and returns 0, if they are not loaded from the file.
  uint32_t Keep(SectionHeader header, uint64_t address, uint64_t size);
  // Other bytes in place of the original's. `segment_type`, if given, also marks them.
  uint32_t Replace(SectionHeader header, uint64_t address, Bytes bytes, uint32_t segment_type = 0);
  // Bytes that are not loaded.
  uint32_t Append(SectionHeader header, Bytes bytes);

  SparseFile Finish();

 private:
  struct PlacedSection {
    SectionHeader header;
    uint64_t address = 0;
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  void AddProgramHeader(uint32_t type, const LoadSegment& segment, ByteWriter& out) const;
  ByteWriter SectionHeaders();

  const ElfFile& original_;
  const std::vector<LoadSegment> segments_;
  AddressRanges kept_;
  SparseFile replaced_;
  std::vector<std::pair<uint32_t, LoadSegment>> marks_;
  std::vector<PlacedSection> sections_;
  uint64_t tail_offset_ = 0;  // Past all that the original loads.
  ByteWriter tail_;
};

}  // namespace truestack
