// `truestack script`: unwinds the chosen samples of a recording and prints them.
#pragma once

#include <cstdio>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/output/perf_text_printer.h"
#include "unwind/output/sample_printer.h"
#include "unwind/perf_data/records.h"

namespace truestack {

// Samples are numbered from 0, in the order that `script` prints them.
absl::StatusOr<uint64_t> ParseSampleNumber(const std::string& text);
absl::Status NoSuchSample(uint64_t number, uint64_t samples);

// Chooses samples by process, thread and command name.
class SampleFilter {
 public:
  // Each is a list joined by commas. A sample must be in all that are given.
  struct Lists {
    std::optional<std::string> pids;
    std::optional<std::string> tids;
    std::optional<std::string> comms;
  };
  static absl::StatusOr<SampleFilter> Parse(const Lists& lists);

  bool Accepts(const perf::Record& record, std::string_view comm) const {
    return (pids_.empty() || pids_.contains(record.pid)) &&
           (tids_.empty() || tids_.contains(record.tid)) &&
           (comms_.empty() || comms_.contains(comm));
  }

 private:
  std::set<int32_t> pids_;
  std::set<int32_t> tids_;
  std::set<std::string, std::less<>> comms_;
};

enum class ScriptFormat { kPerf, kFolded, kJsonLines };

// "perf, folded or jsonl".
std::string ScriptFormatNames();
absl::StatusOr<ScriptFormat> ParseScriptFormat(const std::string& name);

struct ScriptOptions {
  std::string input = "perf.data";
  FileSearch search;
  KernelFiles kernel;
  MethodSet methods = MethodSet::All();
  SampleFilter filter;
  ScriptFormat format = ScriptFormat::kPerf;
  PerfTextOptions text;
  uint64_t max_stack = UINT64_MAX;  // In machine frames.
  bool no_inline = false;
  uint64_t threads = 0;           // 0 for one on each CPU, up to a few.
  std::FILE* progress = nullptr;  // Used only if it is a terminal.
};

// If the recording is damaged, what came before the damage is printed.
absl::Status RunScript(const ScriptOptions& options, std::FILE* out, const Warn& warn);

}  // namespace truestack
