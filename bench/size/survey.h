// One pass of `size` over a recording's records.
#pragma once

#include <map>

#include "bench/size/byte_meter.h"
#include "bench/size/size_report.h"
#include "bench/size/stack_trials.h"
#include "generators/truth/optional_truth.h"

namespace truestack {

// The event whose capture the report names: the first of those with the fullest kind.
const perf::Event& LeadEvent(const perf::Header& header);

class SizeSurvey {
 public:
  // All of it outlives the survey.
  struct Plan {
    const std::string& input;
    const perf::Header& header;
    const FileSearch& search;
    const Masks& masks;
    const std::vector<DumpSize>& dumps;  // They rise, and one is the recording's own.
    TrialUnwinder& unwinder;
    OtherBytes& other_bytes;
  };

  SizeSurvey(const Plan& plan, const Warn& warn);

  absl::Status Add(const perf::Record& record);
  SizeReport Finish();

 private:
  absl::Status AddSample(const perf::Record& record);
  void NoteFlaws(const Stack& stack);
  SizeRow RowOf(size_t mask, size_t dump, uint64_t other_compressed_bytes);

  Plan plan_;
  TaskTable tasks_;
  OptionalTruth truth_;
  StackTrials trials_;
  std::map<Mask, std::vector<ByteMeter>> meters_;  // One for each dump size.
  ByteWriter scratch_;
  uint64_t sample_bytes_ = 0;
  SizeReport report_;
};

}  // namespace truestack
