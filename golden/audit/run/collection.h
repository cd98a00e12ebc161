// A directory to which many audits add their results at once, for one report. docs/formats.md gives
// its files.
#pragma once

#include "golden/audit/run/live_audit.h"

namespace truestack::audit {

// Prints nothing. Returns how the command ended.
absl::StatusOr<Ending> Collect(LiveOptions options, const std::string& directory);

absl::StatusOr<AuditResult> ReadCollections(const std::vector<std::string>& directories,
                                            const Warn& warn);

}  // namespace truestack::audit
