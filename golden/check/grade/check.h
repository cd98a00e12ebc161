// `truestack check`: grades unwinders on a running program or on a stored recording.
#pragma once

#include "generators/recorder/recorder.h"
#include "golden/check/grade/grader.h"

namespace truestack {

// It leaves no recording behind. A guest that fails is no error: the result says so.
absl::StatusOr<CheckResult> CheckProgram(const RecorderOptions& program, GraderOptions options,
                                         const Warn& warn);

// The truth is in the file beside it, as are the recordings of the run's other architectures.
absl::StatusOr<CheckResult> CheckRecording(const std::string& path, const GraderOptions& options,
                                           const Warn& warn);

}  // namespace truestack
