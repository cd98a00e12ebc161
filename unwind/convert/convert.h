// `truestack convert`: rewrites a recording with finished callchains in place of its captures.
#pragma once

#include <cstdio>
#include <functional>
#include <string>

#include "unwind/engine/stack.h"
#include "unwind/io/output_file.h"
#include "unwind/perf_data/read/reader.h"
#include "unwind/process/file_search.h"

namespace truestack {

struct ConvertOptions {
  std::string input = "perf.data";
  FileSearch search;
  MethodSet methods = MethodSet::All();
  // Is shown each sample's record as it was and as it is written. It may be null.
  std::function<absl::Status(Bytes before, Bytes after)> observe;
  std::FILE* progress = nullptr;  // Used only if it is a terminal.
};

struct Conversion {
  uint64_t samples = 0;
  uint64_t unwound = 0;  // Those with a call graph and a user stack.
  uint64_t complete = 0;
  uint64_t sample_bytes_before = 0;
  uint64_t sample_bytes_after = 0;
};

// Finishes `out`, and leaves it to the caller to publish.
absl::StatusOr<Conversion> Convert(const ConvertOptions& options, OutputFile& out,
                                   const Warn& warn);

}  // namespace truestack
