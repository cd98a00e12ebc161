// `script --format jsonl`: one JSON object for each sample.
#pragma once

#include <memory>

#include "unwind/output/sample_printer.h"

namespace truestack {

// The symbolizer outlives the printer.
std::unique_ptr<SamplePrinter> MakeJsonLinesPrinter(Symbolizer& symbolizer);

}  // namespace truestack
