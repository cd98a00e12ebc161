// `truestack repro`: cuts one sample, and what unwinding and naming it takes, out of a recording.
#pragma once

#include <set>

#include "unwind/repro/archive.h"
#include "unwind/repro/named_sample.h"

namespace truestack {

// What golden/ knows of the sample. Both are called once the sample has been read.
struct SampleTruth {
  // Those of its true frames, or none. They only say which words and code to keep.
  std::function<std::set<uint64_t>()> addresses = [] { return std::set<uint64_t>(); };
  // Given the sample's new record, writes its truth to the path, or nothing if it has none. A
  // reproducer carries that file unread.
  std::function<absl::Status(Bytes record, const std::string& path)> write =
      [](Bytes, const std::string&) { return absl::OkStatus(); };
};

struct ReproducerOptions {
  // Keeps the program's data too: all of the registers and stack bytes, and every mapping.
  bool whole_dump = false;
  SampleTruth truth;
};

struct Reproducer {
  std::string bytes;
  // Of the sample.
  size_t frames = 0;
  Stop stop = Stop::kOutermost;
  bool has_truth = false;
  std::string holds;  // What it discloses, as lines for the user.

  // For the user who has written it to `path`.
  std::string Summary(const std::string& path) const;
};

// Fails rather than return one that gives other frames or names than the recording.
absl::StatusOr<Reproducer> MakeReproducer(const SampleSource& source,
                                          const ReproducerOptions& options, const Warn& warn);

// For the user who has exported one.
std::string ExportSummary(const Archive& archive, const std::string& directory);

}  // namespace truestack
