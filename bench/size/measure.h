// `truestack size`: the bytes and the accuracy of a recording under other captures.
#pragma once

#include <cstdio>

#include "bench/size/size_report.h"
#include "golden/check/grade/entrant.h"
#include "unwind/output/sample_filter.h"
#include "unwind/perf_data/read/reader.h"

namespace truestack {

struct SizeOptions {
  std::string input = "perf.data";
  FileSearch search;
  MethodSet methods = MethodSet::All();
  SampleFilter filter;
  Entrant unwinder;
  // Besides the standard ones.
  std::vector<std::string> masks;
  std::vector<std::string> dump_sizes;  // Each is a list.
  std::FILE* progress = nullptr;        // Used only if it is a terminal.
};

absl::StatusOr<SizeReport> MeasureSizes(const SizeOptions& options, const Warn& warn);

}  // namespace truestack
