// The workload that the benchmarks record, and samples that they hold in memory.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "generators/kernel_model/capture.h"
#include "unwind/perf_data/read/reader.h"
#include "unwind/perf_data/read/record_decoder.h"
#include "unwind/process/task_table.h"

namespace truestack::bench {

// In a directory that lasts as long as the process.
std::string ScratchPath(const std::string& name);

// workload.c, built for `arch`.
std::string WorkloadOf(const Architecture& arch);

// A prime, so that samples do not keep step with a loop.
inline constexpr uint64_t kWorkloadPeriod = 2003;

// The path of a recording of it, with that period.
absl::StatusOr<std::string> RecordWorkload(const Architecture& arch, CaptureFlags capture);

// Samples of one process of a recording, held in memory for a benchmark to replay.
class HeldSamples {
 public:
  // Up to `limit` in a row, from the middle of those taken in the address space that has the most.
  static absl::StatusOr<std::unique_ptr<HeldSamples>> Read(const std::string& path,
                                                           size_t limit = SIZE_MAX);

  const perf::Header& header() const { return reader_->header(); }
  // A process that has this address space, and no kernel.
  Task task() const { return {"", arch_, space_, no_space_}; }
  // Its one process, which an empty record finds, has the same mappings. No file is open yet.
  std::unique_ptr<TaskTable> NewTasks() const;
  // As stored.
  const std::vector<std::string>& records() const { return records_; }
  perf::Record Decode(const std::string& record) const {
    return decoder_.Decode(AsBytes(record)).value();
  }

 private:
  explicit HeldSamples(std::unique_ptr<perf::Reader> reader);

  std::unique_ptr<perf::Reader> reader_;
  perf::RecordDecoder decoder_;
  TaskTable tasks_;
  const Architecture* arch_ = nullptr;
  AddressSpace space_;
  AddressSpace no_space_;
  std::vector<std::string> records_;
};

}  // namespace truestack::bench
