// What an output format of `script` is given, and must do.
#pragma once

#include <memory>

#include "unwind/engine/stack.h"
#include "unwind/output/fields.h"
#include "unwind/symbols/symbolizer.h"

namespace truestack {

struct UnwoundSample {
  const perf::Record& record;
  const perf::Sample& sample;
  const Task& task;
  const Stack& stack;

  CodeLocation LocationOf(const Frame& frame) const;
};

// For one thread, and the stacks of one unwinder.
class SamplePrinter {
 public:
  virtual ~SamplePrinter() = default;

  virtual void Print(const UnwoundSample& sample, std::string& out) = 0;
};

class FoldedStacks;

struct PerfTextOptions {
  FieldChoice fields;
  bool nanoseconds = false;
};

// The symbolizer and the stacks outlive the printer.
std::unique_ptr<SamplePrinter> MakePerfTextPrinter(Symbolizer& symbolizer, PerfTextOptions options);
std::unique_ptr<SamplePrinter> MakeFoldedPrinter(Symbolizer& symbolizer, FoldedStacks& stacks);
std::unique_ptr<SamplePrinter> MakeJsonLinesPrinter(Symbolizer& symbolizer);

}  // namespace truestack
