// Tells which instructions cannot change whether a row is right, so that a hot loop need not be
// judged afresh after each.
#pragma once

#include "golden/audit/inspector/remarks.h"
#include "golden/audit/modules/audited_module.h"
#include "golden/audit/modules/meaning.h"

namespace truestack::audit {

// The registers whose present values a row rests on.
struct Watched {
  static Watched By(const TableRow& row, const Architecture& arch);

  bool IsSetBy(const Meaning& one) const {
    return ((one.sets & general) | (one.sets_vectors & vectors)) != 0;
  }

  uint64_t general = 0;
  uint64_t vectors = 0;  // By their places in the architecture's list.
};

// For the instruction at `address` and some that follow it under the same row.
std::vector<RecheckAfter> RechecksFrom(const AuditedModule& module, uint64_t address);

}  // namespace truestack::audit
