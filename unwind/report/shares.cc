#include "unwind/report/shares.h"

#include <algorithm>
#include <map>

namespace truestack {
namespace {

class ShareCounter {
 public:
  explicit ShareCounter(const Profile& profile)
      : profile_(profile), counted_(profile.functions.size()) {}

  EventShares Count(const CallTree::EventRows& event) {
    EventShares shares = {event.name};
    std::map<uint32_t, Weight> by_finding;
    for (const CallTree::Row& row : event.rows) {
      shares.all.Add(row.weight);
      if (const uint32_t flaw = profile_.flaws[row.node]; flaw == Profile::kWhole) {
        shares.whole.Add(row.weight);
      } else {
        const ProfileLabel& label = profile_.labels[flaw];
        (label.kind == ProfileLabel::kCut ? shares.cut : shares.gap).Add(row.weight);
        by_finding[label.finding].Add(row.weight);
      }
      AddStack(row, shares);
    }
    for (const uint32_t function : met_)
      shares.functions.push_back(std::exchange(counted_[function], {}).share);
    met_.clear();
    std::ranges::sort(shares.functions, [](const FunctionShare& a, const FunctionShare& b) {
      return std::tie(b.self.sum, b.total.sum, *a.function) <
             std::tie(a.self.sum, a.total.sum, *b.function);
    });
    for (const auto& [finding, weight] : by_finding)
      shares.causes.push_back({&profile_.findings[finding], weight});
    std::ranges::sort(shares.causes, [](const CauseShare& a, const CauseShare& b) {
      return std::tie(b.weight.sum, a.finding) < std::tie(a.weight.sum, b.finding);
    });
    return shares;
  }

 private:
  struct Counted {
    FunctionShare share;
    const CallTree::Row* last_row = nullptr;
  };

  void AddStack(const CallTree::Row& row, EventShares& shares) {
    const uint32_t sampled = profile_.SampledNode(row);
    const bool is_whole = profile_.flaws[row.node] == Profile::kWhole;
    for (uint32_t node = row.node; node != CallTree::kRoot; node = profile_.nodes[node].first) {
      const ProfileLabel& label = profile_.LabelOf(node);
      if (label.kind == ProfileLabel::kJoin) shares.joined.Add(row.weight);
      if (!label.is_function()) continue;
      auto& [share, last_row] = counted_[label.name];
      if (node == sampled) share.self.Add(row.weight);
      if (last_row == nullptr) met_.push_back(label.name);
      if (std::exchange(last_row, &row) == &row) continue;
      share.function = &profile_.functions[label.name];
      share.total.Add(row.weight);
      if (is_whole) share.whole.Add(row.weight);
    }
  }

  const Profile& profile_;
  std::vector<Counted> counted_;  // By function.
  std::vector<uint32_t> met_;
};

}  // namespace

std::vector<EventShares> SharesOf(const Profile& profile) {
  ShareCounter counter(profile);
  std::vector<EventShares> shares;
  shares.reserve(profile.events.size());
  for (const CallTree::EventRows& event : profile.events) shares.push_back(counter.Count(event));
  return shares;
}

}  // namespace truestack
