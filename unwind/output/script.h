// `truestack script`: unwinds the chosen samples of a recording and prints them.
#pragma once

#include <array>
#include <cstdio>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/output/perf_text_printer.h"
#include "unwind/output/sample_filter.h"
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

struct ScriptOptions {
  std::string input = "perf.data";
  FileSearch search;
  KernelFiles kernel;
  MethodSet methods = MethodSet::All();
  SampleFilter filter;
  ScriptFormat format = ScriptFormat::kPerf;
  PerfTextOptions text;
  bool prints_header = false;
  uint64_t max_stack = UINT64_MAX;  // In machine frames.
  bool no_inline = false;
  uint64_t threads = 0;           // 0 for one on each CPU, up to a few.
  std::FILE* progress = nullptr;  // Used only if it is a terminal.
};

// If the recording is damaged, what came before the damage is printed.
absl::Status RunScript(const ScriptOptions& options, std::FILE* out, const Warn& warn);

// One warning for the files that were used although nothing shows that they are the recorded ones.
void WarnOfUnverifiedFiles(const ModuleStore& modules, const FileSearch& search, const Warn& warn);

}  // namespace truestack
