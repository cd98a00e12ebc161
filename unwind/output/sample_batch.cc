#include "unwind/output/sample_batch.h"

#include "unwind/engine/walk/unwinder.h"

namespace truestack {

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

}  // namespace truestack
