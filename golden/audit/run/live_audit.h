// Audits the modules of a command as it runs under QEMU.
#pragma once

#include <functional>

#include "generators/recorder/recorder.h"
#include "golden/audit/findings/result.h"
#include "unwind/perf_data/read/reader.h"
#include "unwind/process/file_search.h"

namespace truestack::audit {

struct LiveOptions {
  RecorderOptions recorder;
  std::vector<std::string> patterns;  // For modules. With none, the user's are chosen.
  FileSearch search;                  // For debug files.
  bool with_lines = false;
  // A program of the system's that the user ran by name is audited, if nothing of theirs runs.
  bool falls_back_on_command = true;
  // Says, by a build's name, that a module need not be listed again. Its entry is then empty.
  std::function<bool(const std::string& name)> is_listed = nullptr;
};

struct LiveAudit {
  AuditResult result;                                    // With nothing marked as audited.
  std::map<std::string, std::vector<uint64_t>> audited;  // Sorted addresses, by a build's name.
  GuestEnd end;
};

absl::StatusOr<LiveAudit> AuditCommand(LiveOptions options, const Warn& warn);

// For a run that is reported by itself.
AuditResult ResultOf(LiveAudit audit);

}  // namespace truestack::audit
