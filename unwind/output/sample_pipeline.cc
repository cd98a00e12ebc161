#include "unwind/output/sample_pipeline.h"

#include <system_error>

namespace truestack {
namespace {

// For each helper. A batch that loads a large file takes many times as long as the others.
constexpr size_t kWaitingJobs = 3;
constexpr size_t kUnwrittenJobs = 12;

}  // namespace

SamplePipeline::SamplePipeline(int threads, const std::function<Worker()>& make_worker,
                               TextOutput& output)
    : output_(output), own_worker_(make_worker()) {
  try {
    for (int count = 1; count < threads; ++count)
      helpers_.emplace_back([this, worker = make_worker()] { Serve(worker); });
  } catch (const std::system_error&) {
    // The system allows no more threads, so those that it has given do the work.
  }
}

SamplePipeline::~SamplePipeline() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  has_work_.notify_all();
  own_worker_ = nullptr;  // While the helpers free theirs.
}

void SamplePipeline::Serve(const Worker& worker) {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [this] { return is_closed_ || !waiting_.empty(); });
    if (is_closed_) return;
    RunNext(worker, lock);
    has_result_.notify_one();
  }
}

void SamplePipeline::RunNext(const Worker& worker, std::unique_lock<std::mutex>& lock) {
  Job& job = *waiting_.front();
  waiting_.pop_front();
  lock.unlock();
  job.batch.ForEach(
      [&](const perf::Record& record, const Task& task) { worker(record, task, job.text); });
  lock.lock();
  job.is_done = true;
}

absl::Status SamplePipeline::Add(const perf::Record& record, const Task& task, bool stack_lasts) {
  if (helpers_.empty() && !stack_lasts && open_->batch.empty()) {
    own_worker_(record, task, output_.text());
    status_.Update(output_.FlushIfFull());
    return status_;
  }
  open_->batch.Add(record, task, stack_lasts);
  if (!open_->batch.is_full()) return status_;
  return Submit(kWaitingJobs * helpers_.size(), kUnwrittenJobs * helpers_.size());
}

absl::Status SamplePipeline::Drain() { return Submit(0, 0); }

absl::Status SamplePipeline::Submit(size_t most_waiting, size_t most_unwritten) {
  std::unique_lock lock(mutex_);
  if (!open_->batch.empty()) {
    if (spare_.empty()) spare_.push_back(std::make_unique<Job>());
    waiting_.push_back(open_.get());
    unwritten_.push_back(std::exchange(open_, std::move(spare_.back())));
    spare_.pop_back();
    if (most_waiting > 0) has_work_.notify_one();
  }
  while (!unwritten_.empty()) {
    const bool is_behind = unwritten_.size() > most_unwritten;
    if (Job& first = *unwritten_.front(); first.is_done) {
      lock.unlock();
      if (status_.ok()) status_ = output_.Write(first.text);
      first.text.clear();
      first.batch.Clear();
      first.is_done = false;
      spare_.push_back(std::move(unwritten_.front()));
      unwritten_.pop_front();
      lock.lock();
    } else if (waiting_.size() > (is_behind ? 0 : most_waiting)) {
      RunNext(own_worker_, lock);
    } else if (is_behind) {
      has_result_.wait(lock);
    } else {
      break;
    }
  }
  return status_;
}

}  // namespace truestack
