// An assembler writes SFrame beside DWARF, and an audit holds each function to its DWARF. This
// holds the SFrame of those functions to their code.
#pragma once

#include "golden/audit/findings/mistakes.h"
#include "golden/audit/findings/result.h"

namespace truestack::audit {

// `seen` is the audit of `first`. With `only_audited`, a finding must be at one of its
// instructions.
std::vector<Finding> FindingsOfShadowedSframe(const AuditedModule& first, const Observations& seen,
                                              bool only_audited);

}  // namespace truestack::audit
