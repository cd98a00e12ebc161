// `truestack script`: unwinds every sample of a recording and prints it.
#pragma once

#include <cstdio>
#include <string>

#include "unwind/engine/stack.h"
#include "unwind/process/module_store.h"

namespace truestack {

struct ScriptOptions {
  std::string input = "perf.data";
  FileSearch search;
  MethodSet methods = MethodSet::All();
};

absl::Status RunScript(const ScriptOptions& options, std::FILE* out, const Warn& warn);

}  // namespace truestack
