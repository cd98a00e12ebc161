// `truestack explain`: unwinds a recording, and finds why its stacks are broken.
#pragma once

#include <cstdio>

#include "unwind/explain/explanation.h"
#include "unwind/output/sample_filter.h"

namespace truestack {

struct ExplainOptions {
  std::string input = "perf.data";
  FileSearch search;
  KernelFiles kernel;
  MethodSet methods = MethodSet::All();
  SampleFilter filter;
  std::optional<uint64_t> sample;  // To show step by step.
  std::FILE* progress = nullptr;   // Used only if it is a terminal.
};

absl::StatusOr<Explanation> Explain(const ExplainOptions& options, const Warn& warn);

}  // namespace truestack
