// Records workload.c, and holds its samples in memory for a benchmark to replay.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "generators/recorder/recorder.h"
#include "unwind/process/task_table.h"

namespace truestack {

class RecordedWorkload {
 public:
  static absl::StatusOr<std::unique_ptr<RecordedWorkload>> Record(std::string_view arch,
                                                                  CaptureFlags capture);

  const perf::Header& header() const { return recorder_.header(); }
  // The sample records, as stored.
  const std::vector<std::string>& samples() const { return samples_; }
  // The process as it ended. It unloads nothing, so this serves every sample.
  Task task() { return tasks_.Find({.pid = pid_, .tid = pid_}); }

 private:
  explicit RecordedWorkload(Recorder recorder);
  void Add(const perf::Record& record);

  Recorder recorder_;
  TaskTable tasks_;
  int32_t pid_ = -1;
  std::vector<std::string> samples_;
};

}  // namespace truestack
