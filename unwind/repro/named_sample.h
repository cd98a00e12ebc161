// Finds one sample of a recording, and unwinds and names it as `script` would.
#pragma once

#include <functional>

#include "unwind/output/sample_printer.h"

namespace truestack {

struct SampleSource {
  std::string input = "perf.data";
  FileSearch search;
  KernelFiles kernel;
  uint64_t number = 0;
  // Sees each sample's record, up to and including that one.
  std::function<void(Bytes)> pass = [](Bytes) {};
};

struct NamedSample {
  const perf::Header& header;
  const TaskTable& tasks;  // No other sample has made it open a file.
  const UnwoundSample& unwound;
  std::vector<Symbolized> names;  // One for each frame.

  // All that `script` would show of it. Equal for a sample and its reproducer.
  std::string Fingerprint() const;
};

// Reads no further than that sample.
absl::Status VisitSample(const SampleSource& source, const Warn& warn,
                         const std::function<absl::Status(const NamedSample&)>& visit);

}  // namespace truestack
