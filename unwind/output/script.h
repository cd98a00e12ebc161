// `truestack script`: unwinds the chosen samples of a recording and prints them.
#pragma once

#include <array>
#include <cstdio>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/output/perf_text_printer.h"
#include "unwind/output/reading_options.h"
#include "unwind/output/sample_printer.h"
#include "unwind/perf_data/records.h"

namespace truestack {

enum class ScriptFormat { kPerf, kFolded, kJsonLines, kPprof };

// In the order of ScriptFormat.
inline constexpr std::array kScriptFormats = {"perf", "folded", "jsonl", "pprof"};
static_assert(kScriptFormats.size() == static_cast<size_t>(ScriptFormat::kPprof) + 1);

// "perf, folded, jsonl or pprof".
std::string ScriptFormatNames();
absl::StatusOr<ScriptFormat> ParseScriptFormat(const std::string& name);

struct ScriptOptions : ReadingOptions {
  ScriptFormat format = ScriptFormat::kPerf;
  bool no_inline = false;
  bool joins = false;  // Completes cut stacks from earlier ones.
  PerfTextOptions text;
  bool prints_header = false;
  uint64_t max_stack = UINT64_MAX;  // In machine frames.
  uint64_t threads = 0;             // 0 for one on each CPU, up to a few.
};

// If the recording is damaged, what came before the damage is printed.
absl::Status RunScript(const ScriptOptions& options, std::FILE* out, const Warn& warn);

// One warning for the files that were used although nothing shows that they are the recorded ones.
void WarnOfUnverifiedFiles(const ModuleStore& modules, const FileSearch& search, const Warn& warn);

}  // namespace truestack
