// Finds the files in which `perf record --threads` keeps the samples.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace truestack::perf {

// The file that holds the header: `path` itself, or "data" in it if it is a directory.
absl::StatusOr<std::string> HeaderFile(const std::string& path);

// The files data.0, data.1 and so on that lie beside `header_file`, in that order.
absl::StatusOr<std::vector<std::string>> ThreadFiles(const std::string& header_file);

}  // namespace truestack::perf
