// One format of unwind table, in one module. Each format has a folder here, and a line in
// module_tables.cc.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "unwind/elf/address_buckets.h"
#include "unwind/engine/tables/table_row.h"

namespace truestack {

class UnwindTable;

// What a table has for one function.
struct TableEntry {
  UnwindTable* table;
  std::string_view section;  // Such as ".eh_frame".
  uint64_t offset;           // Of the entry, in that section.
  uint64_t start;
  uint64_t end;            // UINT64_MAX if the format gives none.
  bool is_silent = false;  // It never mentions a frame.
  bool has_one_row = false;

  // What the table says, unrepaired, of an address that the entry covers.
  Rule RuleAt(uint64_t address) const;
};

// The copy of a module that goes into a reproducer. It has only some of the code.
class TableExcerpt {
 public:
  virtual ~TableExcerpt() = default;

  virtual bool HasCodeWithin(uint64_t start, uint64_t end) const = 0;
  // Loaded bytes, as they are.
  virtual void Keep(const char* section, uint64_t address, uint64_t size) = 0;
  // Other bytes in place of loaded ones. The types are ELF's, and a segment's may be 0.
  virtual void Replace(const char* section, uint32_t section_type, uint32_t segment_type,
                       uint64_t address, Bytes bytes) = 0;
  // Bytes that are not loaded.
  virtual void Append(const char* section, Bytes bytes) = 0;
};

class UnwindTable {
 public:
  virtual ~UnwindTable() = default;

  // What `--methods` selects it by.
  virtual Method method() const = 0;
  // Such a table describes a function's body, and not its prologue or epilogue.
  virtual bool holds_only_at_calls() const = 0;

  virtual std::optional<TableEntry> Find(uint64_t address) = 0;
  // Stops with kNoRule if the entry has nothing usable, and with kBadTable if it is damaged.
  virtual Rule Compile(const TableEntry& entry, uint64_t address) = 0;
  // For an audit. Where entries overlap, Find() gives the one that comes first here.
  virtual std::vector<TableEntry> Entries() = 0;
  // They cover the entry, in order. One stops as Compile() would.
  virtual std::vector<TableRow> RowsOf(const TableEntry& entry) = 0;
  // Writes the entries for the excerpt's code.
  virtual void CopyTo(TableExcerpt& excerpt) const = 0;
};

inline Rule TableEntry::RuleAt(uint64_t address) const {
  Rule rule = table->Compile(*this, address);
  if (!rule.stop) rule.method = table->method();
  if (rule.stop != Stop::kNoRule)
    rule.evidence.Add(table->holds_only_at_calls() ? Evidence::kTableAtCalls : Evidence::kTable);
  return rule;
}

}  // namespace truestack
