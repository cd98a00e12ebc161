// The filters of `script`, `report`, `explain` and `size`: which samples count, and for how much.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "unwind/output/time_ranges.h"
#include "unwind/perf_data/read/counter_deltas.h"
#include "unwind/perf_data/read/reader.h"

namespace truestack {

// Samples are numbered from 0, in the order that `script` prints them with no filter.
absl::StatusOr<uint64_t> ParseSampleNumber(const std::string& text);
absl::Status NoSuchSample(uint64_t number, uint64_t samples);

class SampleFilter {
 public:
  // As on the command line. A sample must match all that are given.
  struct Lists {
    std::optional<std::string> pids;
    std::optional<std::string> tids;
    std::optional<std::string> comms;
    std::optional<std::string> events;
    std::optional<std::string> times;
  };
  static absl::StatusOr<SampleFilter> Parse(const Lists& lists);

  // The filter that a SampleChooser needs. It fails if the recording cannot answer it. For times in
  // percent, this reads `input` through.
  absl::StatusOr<SampleFilter> For(const std::string& input, const perf::Header& header) const;

  // Such as "--pid and --time". Empty if every sample passes.
  const std::string& flags() const { return flags_; }
  bool Accepts(const perf::Event& event) const;
  // By all but its event.
  bool Accepts(const perf::Record& record, std::string_view comm) const;

 private:
  using Names = std::set<std::string, std::less<>>;

  absl::Status ExpectEvents(const perf::Header& header) const;

  std::set<int32_t> pids_;
  std::set<int32_t> tids_;
  Names comms_;
  Names events_;
  std::optional<TimeRanges> times_;
  std::string flags_;
};

// Applies a filter in one pass over a recording.
class SampleChooser {
 public:
  // `filter` is from SampleFilter::For(). The reader outlives the chooser.
  SampleChooser(SampleFilter filter, const perf::Reader& reader)
      : filter_(std::move(filter)), counters_(reader.decoder(), reader.header().byte_order) {}

  // Every record goes to one of these two, in order.
  void NoteOther(const perf::Record& record) { counters_.Weigh(record); }
  // Null if the sample is left out. Otherwise it has the `counts` of the chosen events, and lasts
  // until the next call.
  const perf::Record* Choose(const perf::Record& sample, std::string_view comm) {
    ++seen_;
    const perf::Record* result = &counters_.Weigh(sample);
    if (!filter_.flags().empty()) result = Narrow(*result, comm);
    chosen_ += result != nullptr ? 1 : 0;
    return result;
  }

  // Of samples. The last one's number is seen() - 1.
  uint64_t seen() const { return seen_; }
  void WarnIfNone(const Warn& warn) const;

 private:
  const perf::Record* Narrow(const perf::Record& record, std::string_view comm);

  SampleFilter filter_;
  perf::CounterDeltas counters_;
  std::vector<perf::EventCount> counts_;
  perf::Record narrowed_;
  uint64_t seen_ = 0;
  uint64_t chosen_ = 0;
};

}  // namespace truestack
