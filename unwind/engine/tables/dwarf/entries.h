// Decodes the entries of .eh_frame (Linux Standard Base, "Exception Frames") and .debug_frame
// (DWARF 5, section 6.4.1).
#pragma once

#include <optional>
#include <vector>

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
  CfiProgram program;
};

struct Fde {
  const CfiSection* section;
  Cie cie;
  uint64_t start;
  uint64_t end;
  CfiProgram program;
};

// Nothing if the entry at `offset` is a CIE, or damaged.
std::optional<Fde> DecodeFde(const CfiSection& section, uint64_t offset);

// The offset of every entry, up to the first that does not fit.
std::vector<uint64_t> EntryOffsets(const CfiSection& section);

}  // namespace truestack
