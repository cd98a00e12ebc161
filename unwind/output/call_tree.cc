#include "unwind/output/call_tree.h"

#include "unwind/output/stack_labels.h"

namespace truestack {

void CallTree::Add(const UnwoundSample& sample, std::span<const uint32_t> labels) {
  // Most of a stack is usually that of the sample before, and needs no search.
  size_t shared = 0;
  while (shared < std::min(labels.size(), last_path_.size()) &&
         nodes()[last_path_[shared]].second == labels[shared]) {
    ++shared;
  }
  last_path_.resize(shared);
  uint32_t node = last_path_.empty() ? kRoot : last_path_.back();
  for (const uint32_t label : labels.subspan(shared))
    last_path_.push_back(node = nodes_.Of({node, label}));

  const uint32_t thread =
      threads_.Of({sample.record.pid, sample.record.tid, std::string(sample.task.name)});
  sample.ForEachWeight([&](const perf::Event& event, uint64_t weight) {
    const uint32_t row = rows_.Of({&event, node, thread});
    weights_.resize(rows_.values().size());
    weights_[row].Add({1, weight});
  });
}

std::vector<CallTree::EventRows> CallTree::ByEvent(const perf::Header& header) const {
  std::map<const perf::Event*, std::vector<Row>> rows;
  for (size_t row = 0; row < weights_.size(); ++row) {
    const auto& [event, node, thread] = rows_.values()[row];
    rows[event].push_back({node, thread, weights_[row]});
  }
  std::vector<EventRows> result;
  EventLabels labels;
  for (const perf::Event& event : header.events) {
    if (const auto found = rows.find(&event); found != rows.end())
      result.push_back({&event, labels.Next(event.name), std::move(found->second)});
  }
  return result;
}

}  // namespace truestack
