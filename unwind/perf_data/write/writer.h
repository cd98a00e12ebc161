// Lays out a perf.data file around a stream of encoded records.
#pragma once

#include "unwind/io/output_file.h"
#include "unwind/perf_data/records.h"

namespace truestack::perf {

// Append the records to `file` between these two calls. The header's events must not change.
absl::Status BeginFile(const Header& header, OutputFile& file);
absl::Status EndFile(const Header& header, OutputFile& file);

}  // namespace truestack::perf
