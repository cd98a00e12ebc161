// Puts a module's mistakes into words: what the table says, what was true, and what would mend it.
#pragma once

#include "golden/audit/findings/mistakes.h"
#include "golden/audit/findings/result.h"

namespace truestack::audit {

std::vector<Finding> Diagnose(AuditedModule& module, const Observations& seen);

}  // namespace truestack::audit
