// The recordings that the benchmarks run on. Each is made when first asked for.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "generators/kernel_model/capture.h"

namespace truestack::bench {

// In a directory that lasts as long as the process.
std::string ScratchPath(const std::string& name);

// workload.c, built for `arch`.
std::string WorkloadOf(const Architecture& arch);

// The path of a recording of it, with a period.
absl::StatusOr<std::string> RecordWorkload(const Architecture& arch, CaptureFlags capture);

// The path of 500 MB that this machine's perf recorded of g++, in DWARF mode.
absl::StatusOr<std::string> CompilerRecording();

}  // namespace truestack::bench
