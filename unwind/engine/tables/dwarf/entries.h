// Finds and decodes the entries of .eh_frame (Linux Standard Base, "Exception Frames") and
// .debug_frame (DWARF 5, section 6.4.1).
#pragma once

#include <optional>
#include <vector>

#include "unwind/elf/address_buckets.h"
#include "unwind/elf/elf_file.h"

namespace truestack {

struct CfiSection {
  Section section;
  bool is_eh_frame = true;
  const Architecture* arch = nullptr;

  ByteReader At(uint64_t offset) const {
    return ByteReader(section.bytes, arch->byte_order).At(offset);
  }
  // Reads a DW_EH_PE pointer from a reader that At() made.
  uint64_t ReadPointer(ByteReader& in, uint8_t encoding) const;
};

// Instructions, as offsets in their section.
struct CfiProgram {
  uint64_t begin = 0;
  uint64_t end = 0;
};

struct Cie {
  uint64_t code_alignment = 1;
  int64_t data_alignment = 1;
  uint64_t return_address_column = 0;
  uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
  bool signs_with_key_b = false;
  CfiProgram program;
};

struct Fde {
  const CfiSection* section;
  uint64_t offset;
  Cie cie;
  uint64_t start;
  uint64_t end;
  CfiProgram program;
};

// Nothing if the entry at `offset` is a CIE, or damaged.
std::optional<Fde> DecodeFde(const CfiSection& section, uint64_t offset);

// The offset of every entry, up to the first that does not fit.
std::vector<uint64_t> EntryOffsets(const CfiSection& section);

// Finds the FDE that covers an address.
class FdeIndex {
 public:
  // Uses the sorted table in .eh_frame_hdr where there is one, and so reads no entry in advance.
  static FdeIndex OfEhFrame(const ElfFile& file);
  // Reads every entry.
  explicit FdeIndex(const CfiSection& section);

  const CfiSection& section() const { return section_; }
  // The result points into this object.
  std::optional<Fde> Find(uint64_t address) const;
  size_t size() const { return table_.empty() ? entries_.size() : table_.size() / 8; }
  std::optional<Fde> Decode(size_t index) const { return DecodeFde(section_, At(index).offset); }

 private:
  struct Entry {
    uint64_t start;
    uint64_t offset;
  };

  FdeIndex(const CfiSection& section, uint64_t table_base, Bytes table)
      : section_(section), table_base_(table_base), table_(table) {}
  Entry At(size_t index) const;

  CfiSection section_;
  uint64_t table_base_ = 0;
  Bytes table_;
  std::vector<Entry> entries_;
  // Made once there have been enough searches to pay for reading the whole table.
  mutable AddressBuckets buckets_;
  mutable size_t searches_ = 0;
};

}  // namespace truestack
