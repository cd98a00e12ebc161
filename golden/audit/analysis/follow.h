// Holds one function's tables to its code, on every path and without running it.
// docs/contributing/audit.md explains what makes it sure.
#pragma once

#include <vector>

#include "golden/audit/analysis/instruction_cache.h"
#include "golden/audit/judge/judge.h"
#include "golden/audit/modules/audited_module.h"

namespace truestack::audit {

struct FollowedFunction {
  // If not, the rest is empty.
  bool is_sure = false;
  bool is_whole = false;  // No instruction was left out.
  bool returns = false;
  bool calls = false;
  bool runs_past_end = false;
  Items not_kept = 0;                  // Registers that no caller counts on, and so have no lapses.
  std::vector<uint64_t> instructions;  // In order.
  // Some may be where it jumps into another function.
  std::vector<Lapse> lapses;
};

FollowedFunction Follow(AuditedModule& module, InstructionCache& cache, const Function& function);

}  // namespace truestack::audit
