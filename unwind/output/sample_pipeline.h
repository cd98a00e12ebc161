// Turns samples into text on several threads, and writes the text in the order of the samples.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "unwind/output/text_output.h"
#include "unwind/process/task_table.h"

namespace truestack {

// Only the thread that made it may call it. That thread counts as one of the workers: it takes a
// batch whenever the others have enough waiting.
class SamplePipeline {
 public:
  // Appends a sample's text. One thread calls it, and the text must not depend on earlier calls.
  using Worker = std::function<void(const perf::Record&, const Task&, std::string& text)>;

  SamplePipeline(int threads, const std::function<Worker()>& make_worker, TextOutput& output);
  SamplePipeline(const SamplePipeline&) = delete;
  SamplePipeline& operator=(const SamplePipeline&) = delete;
  ~SamplePipeline();

  // These fail if the output does.
  absl::Status Add(const perf::Record& record, const Task& task, bool stack_lasts);
  // Has the first sample printed and flushed before any later one can hold it up with a large file.
  void HurryFirst() { is_hurried_ = true; }
  // Returns once every sample has been printed, so that what they share may change.
  absl::Status Drain();

 private:
  struct Job;

  void Serve(const Worker& worker);
  void RunNext(const Worker& worker, std::unique_lock<std::mutex>& lock);
  // Submits the open job, and works or waits until no more than so many are left.
  absl::Status Submit(size_t most_waiting, size_t most_unwritten);

  TextOutput& output_;
  absl::Status status_;
  bool is_hurried_ = false;
  Worker own_worker_;
  std::unique_ptr<Job> open_;
  std::deque<std::unique_ptr<Job>> unwritten_;
  std::vector<std::unique_ptr<Job>> spare_;

  std::mutex mutex_;  // Guards the next two, and each job's `is_done`.
  std::deque<Job*> waiting_;
  bool is_closed_ = false;
  std::condition_variable has_work_;
  std::condition_variable has_result_;
  std::vector<std::jthread> helpers_;
};

}  // namespace truestack
