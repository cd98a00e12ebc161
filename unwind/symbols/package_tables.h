// The tables that locate a unit in a .dwp file, and the unit's code. libdw reads its entries.
#pragma once

#include <optional>

#include "absl/container/inlined_vector.h"
#include "unwind/io/byte_reader.h"

namespace truestack {

// A unit's part of each section.
struct UnitParts {
  struct Part {
    uint32_t offset = 0;
    uint32_t size = 0;
  };
  Part info;
  Part abbreviations;
  Part string_offsets;
  Part range_lists;
};

// `index` is .debug_cu_index: GNU's version 2, or that of DWARF 5, section 7.3.5.3.
std::optional<UnitParts> FindInPackageIndex(ByteReader index, uint64_t unit_id);

// Each is a start and an end.
using CodeRanges = absl::InlinedVector<std::pair<uint64_t, uint64_t>, 2>;

// A split unit has no addresses. It refers to those that its skeleton left in the program.
struct SplitAddresses {
  int version = 5;
  int word_size = 8;
  uint64_t base = 0;     // The skeleton's DW_AT_low_pc.
  ByteReader addresses;  // From its DW_AT_addr_base on.
  // The unit's own lists or, before version 5, the program's from DW_AT_GNU_ranges_base on.
  ByteReader lists;

  // 0 if there is none.
  uint64_t At(uint64_t index) const;
  // These give nothing for a list that is damaged.
  CodeRanges ListAt(uint64_t offset) const;
  CodeRanges ListNumber(uint64_t index) const;
};

}  // namespace truestack
