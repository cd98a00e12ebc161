// `script --format pprof`: adds up the stacks, and writes them as pprof's profile.proto.
#pragma once

#include <memory>

#include "unwind/output/sample_printer.h"
#include "unwind/output/text_output.h"

namespace truestack {

// Print() only adds to the profile.
class PprofPrinter : public SamplePrinter {
 public:
  virtual absl::Status Write(const perf::Header& header, const FileFinder& finder,
                             TextOutput& out) = 0;
};

// The symbolizer outlives the printer.
std::unique_ptr<PprofPrinter> MakePprofPrinter(Symbolizer& symbolizer);

}  // namespace truestack
