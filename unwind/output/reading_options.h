// What `script`, `report` and `explain` all need: which samples to unwind, and with which files.
#pragma once

#include <cstdio>
#include <string>

#include "unwind/engine/stack.h"
#include "unwind/output/sample_filter.h"
#include "unwind/symbols/kernel_symbols.h"

namespace truestack {

struct ReadingOptions {
  std::string input = "perf.data";
  FileSearch search;
  KernelFiles kernel;
  MethodSet methods = MethodSet::All();
  SampleFilter filter;
  std::FILE* progress = nullptr;  // Used only if it is a terminal.
};

}  // namespace truestack
