#include "unwind/engine/tables/module_tables.h"

#include "unwind/engine/tables/dwarf/dwarf_table.h"
#include "unwind/engine/tables/exidx/exidx.h"
#include "unwind/engine/tables/go/go_table.h"
#include "unwind/engine/tables/sframe/sframe.h"

namespace truestack {

// The one list of formats.
ModuleTables::ModuleTables(const Module& module) {
  // Go's .debug_frame is made from this one, and says less.
  if (module.go_functions() != nullptr)
    tables_.push_back(MakeGoTable(*module.file()->arch(), *module.go_functions()));
  tables_.push_back(MakeDwarfTable(module));
  if (const Section sframe = SframeOf(*module.file()); !sframe.bytes.empty())
    tables_.push_back(MakeSframeTable(*module.file()->arch(), sframe));
  tables_.push_back(MakeExidxTable(*module.file()));
}

std::optional<TableEntry> ModuleTables::Search(uint64_t address, bool only_at_calls) const {
  for (const auto& table : tables_) {
    if (table->holds_only_at_calls() != only_at_calls) continue;
    if (std::optional<TableEntry> entry = table->Find(address)) return entry;
  }
  return std::nullopt;
}

}  // namespace truestack
