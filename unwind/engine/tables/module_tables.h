// The unwind tables of one module, chosen per address.
#pragma once

#include "unwind/engine/tables/dwarf/fde_index.h"
#include "unwind/engine/tables/exidx/exidx.h"
#include "unwind/process/module.h"

namespace truestack {

class ModuleTables {
 public:
  explicit ModuleTables(const Module& module);

  std::optional<Fde> FindFde(uint64_t address);
  // Whether an FDE covers the address, and never mentions a frame.
  bool IsSilentAt(uint64_t address);
  // These stop with kNoRule where there is no table.
  Rule CfiRuleAt(uint64_t address);
  Rule ExidxRuleAt(uint64_t address) const { return exidx_.RuleAt(address); }

 private:
  std::optional<Fde> SearchFde(uint64_t address);

  const Module& module_;
  FdeIndex eh_frame_;
  std::optional<FdeIndex> debug_frame_;
  ExidxTable exidx_;
  // One rule asks for its entry several times.
  std::optional<uint64_t> last_address_;
  std::optional<Fde> last_fde_;
};

}  // namespace truestack
