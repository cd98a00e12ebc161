// Carries a recording's truth into what `convert` and `repro` make of it, so that `check` can grade
// those too. The library that makes them cannot see the truth.
#pragma once

#include "absl/functional/function_ref.h"
#include "unwind/convert/convert.h"
#include "unwind/repro/reproducer.h"

namespace truestack {

// Writes the converted `output`, and its truth if the input has one. Returns a line that says what
// was written.
absl::StatusOr<std::string> ConvertWithTruth(ConvertOptions options, const std::string& output,
                                             const Warn& warn);

struct ReproRequest {
  SampleSource source;
  bool whole_dump = false;
  bool makes_one = true;  // If not, the source is a reproducer, which is exported as it is.
  std::optional<std::string> output;
  std::optional<std::string> export_to;
};

// `truestack repro`. With no truth beside the recording, makes a reproducer without. One that will
// not do is a warning. What it did goes to `print`, or to stderr if the file goes to stdout.
absl::Status RunRepro(const ReproRequest& request,
                      absl::FunctionRef<absl::Status(std::string_view)> print, const Warn& warn);

}  // namespace truestack
