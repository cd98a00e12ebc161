// Audits files without running them.
#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "golden/audit/findings/result.h"
#include "unwind/perf_data/read/reader.h"
#include "unwind/process/file_search.h"

namespace truestack::audit {

struct StaticOptions {
  std::vector<std::string> files;
  FileSearch search;  // For debug files.
  bool with_lines = false;
  std::function<void(size_t done, size_t total)> progress = nullptr;  // Of a file's functions.
};

absl::StatusOr<AuditResult> AuditFiles(const StaticOptions& options, const Warn& warn);

}  // namespace truestack::audit
