#include "unwind/output/sample_pipeline.h"

#include <string>
#include <system_error>

#include "absl/functional/function_ref.h"
#include "unwind/engine/walk/unwinder.h"

namespace truestack {
namespace {

// Samples that wait to be unwound, each with its task as it was then.
class SampleBatch {
 public:
  SampleBatch();

  bool empty() const { return samples_.empty(); }
  bool is_full() const { return samples_.size() >= kMaxSamples || bytes_ >= kMaxBytes; }

  // The batch must not be full. Stack bytes are copied only if they do not last.
  void Add(const perf::Record& record, const Task& task, bool stack_lasts);
  void Clear();

  // The records have no `bytes`, and their samples no `later_fields`.
  void ForEach(absl::FunctionRef<void(const perf::Record&, const Task&)> visit) const;

 private:
  static constexpr size_t kMaxSamples = 512;
  static constexpr size_t kMaxBytes = 512 << 10;

  struct KeptTask {
    std::string name;
    const Architecture* arch;
    AddressSpace user;
    AddressSpace kernel;
  };

  struct KeptSample {
    perf::Record record;
    size_t task;
  };

  Bytes Keep(Bytes bytes);

  std::vector<KeptSample> samples_;
  std::vector<KeptTask> tasks_;
  std::vector<uint8_t> copies_;  // Never grows, since samples point into it.
  std::deque<std::string> overflow_;
  std::deque<std::vector<perf::EventCount>> counts_;
  size_t bytes_ = 0;
};

SampleBatch::SampleBatch() { copies_.reserve(kMaxBytes); }

Bytes SampleBatch::Keep(Bytes bytes) {
  if (bytes.size() > copies_.capacity() - copies_.size())
    return AsBytes(overflow_.emplace_back(AsText(bytes)));
  copies_.insert(copies_.end(), bytes.begin(), bytes.end());
  return std::span(copies_).last(bytes.size());
}

void SampleBatch::Add(const perf::Record& record, const Task& task, bool stack_lasts) {
  const auto is_same = [&](const KeptTask& kept) {
    return kept.user.version() == task.user.version() && kept.arch == task.arch &&
           kept.kernel.version() == task.kernel.version() && kept.name == task.name;
  };
  if (tasks_.empty() || !is_same(tasks_.back()))
    tasks_.push_back({std::string(task.name), task.arch, task.user, task.kernel});

  perf::Record& kept = samples_.emplace_back(KeptSample{record, tasks_.size() - 1}).record;
  auto& sample = std::get<perf::Sample>(kept.body);
  kept.bytes = sample.later_fields = {};
  for (perf::Words* words : {&sample.callchain, &sample.registers})
    *words = {Keep(words->bytes()), words->order()};
  if (!stack_lasts) sample.stack = Keep(sample.stack);
  if (!sample.counts.empty())
    sample.counts = counts_.emplace_back(sample.counts.begin(), sample.counts.end());
  bytes_ += record.bytes.size();
}

void SampleBatch::Clear() {
  samples_.clear();
  tasks_.clear();
  copies_.clear();
  overflow_.clear();
  counts_.clear();
  bytes_ = 0;
}

void SampleBatch::ForEach(absl::FunctionRef<void(const perf::Record&, const Task&)> visit) const {
  for (size_t index = 0; index < samples_.size(); ++index) {
    if (index + 1 < samples_.size())
      Unwinder::Prefetch(std::get<perf::Sample>(samples_[index + 1].record.body));
    const KeptTask& task = tasks_[samples_[index].task];
    visit(samples_[index].record, {task.name, task.arch, task.user, task.kernel});
  }
}

// For each helper. A batch that loads a large file takes many times as long as the others.
constexpr size_t kWaitingJobs = 3;
constexpr size_t kUnwrittenJobs = 12;

}  // namespace

struct SamplePipeline::Job {
  SampleBatch batch;
  std::string text;
  bool is_done = false;
};

SamplePipeline::SamplePipeline(int threads, const std::function<Worker()>& make_worker,
                               TextOutput& output)
    : output_(output), own_worker_(make_worker()), open_(std::make_unique<Job>()) {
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
  if (is_hurried_ || (helpers_.empty() && !stack_lasts && open_->batch.empty())) {
    own_worker_(record, task, output_.text());
    status_.Update(std::exchange(is_hurried_, false) ? output_.Flush() : output_.FlushIfFull());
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
