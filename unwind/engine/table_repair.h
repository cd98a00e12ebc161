// Settles a disagreement between a table and the code. Hand-written tables lag behind their
// instructions, or leave out an epilogue.
#pragma once

#include "unwind/arch/architecture.h"
#include "unwind/engine/rule.h"

namespace truestack {

// The caller's SP is above the return address. A table that says otherwise has left out what was
// pushed before its function's entry, as that of aarch64's lazy binder does.
Rule WithCfaAboveReturnAddress(const Architecture& arch, Rule table);

// The table's rule, unless the code's shows it to be wrong.
Rule Repair(const Architecture& arch, Rule table, const Rule& code);

}  // namespace truestack
