// Finds the FDE that covers an address.
#pragma once

#include <optional>
#include <vector>

#include "unwind/engine/tables/dwarf/entries.h"
#include "unwind/process/module.h"

namespace truestack {

// The .debug_frame of the module's file, or else of its debug file. `module` has a file.
CfiSection DebugFrameOf(const Module& module);

class FdeIndex {
 public:
  // Uses the sorted table in .eh_frame_hdr where there is one, and so reads no entry in advance.
  static FdeIndex OfEhFrame(const ElfFile& file);
  // Reads every entry.
  explicit FdeIndex(const CfiSection& section);

  // The result points into this object.
  std::optional<Fde> Find(uint64_t address) const;

 private:
  struct Entry {
    uint64_t start;
    uint64_t offset;
  };

  FdeIndex(const CfiSection& section, uint64_t table_base, Bytes table)
      : section_(section), table_base_(table_base), table_(table) {}
  size_t size() const { return table_.empty() ? entries_.size() : table_.size() / 8; }
  Entry At(size_t index) const;

  CfiSection section_;
  uint64_t table_base_ = 0;
  Bytes table_;
  std::vector<Entry> entries_;
};

}  // namespace truestack
