// The unwind tables of one module, in every format.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "unwind/engine/tables/unwind_table.h"
#include "unwind/process/module.h"

namespace truestack {

class ModuleTables {
 public:
  // The module has a file, of a described architecture.
  explicit ModuleTables(const Module& module);

  // Most trusted first.
  std::span<const std::unique_ptr<UnwindTable>> all() const { return tables_; }

  // From the first table that covers the address, among those that hold at every instruction.
  std::optional<TableEntry> Find(uint64_t address) const { return Search(address, false); }
  // Likewise, among those that hold only at calls.
  std::optional<TableEntry> FindForCall(uint64_t address) const { return Search(address, true); }

 private:
  std::optional<TableEntry> Search(uint64_t address, bool only_at_calls) const;

  std::vector<std::unique_ptr<UnwindTable>> tables_;
};

}  // namespace truestack
