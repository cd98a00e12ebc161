// `truestack repro`: cuts one sample, and what unwinding and naming it takes, out of a recording.
#pragma once

#include "unwind/repro/named_sample.h"

namespace truestack {

// Given the sample's new record, writes its truth to the path, or nothing if it has none. A
// reproducer carries that file unread.
using WriteTruth = std::function<absl::Status(Bytes record, const std::string& path)>;

struct Reproducer {
  std::string bytes;
  // Of the sample.
  size_t frames = 0;
  Stop stop = Stop::kOutermost;
  size_t stack_bytes = 0;
  bool has_truth = false;

  // For the user who has written it to `path`.
  std::string Summary(const std::string& path) const;
};

// Fails rather than return one that gives other frames or names than the recording.
absl::StatusOr<Reproducer> MakeReproducer(const SampleSource& source, const WriteTruth& write_truth,
                                          const Warn& warn);

// For the user who has exported one.
std::string ExportSummary(const std::string& directory);

}  // namespace truestack
