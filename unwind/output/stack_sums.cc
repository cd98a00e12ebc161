#include "unwind/output/stack_sums.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "absl/types/span.h"
#include "unwind/output/sample_printer.h"

namespace truestack {

void StackSums::Add(std::span<const uint32_t> stack, uint64_t weight) {
  const auto [known, is_new] = index_by_hash_.try_emplace(
      absl::HashOf(absl::MakeConstSpan(stack.data(), stack.size())), sums_.size());
  if (!is_new && std::ranges::equal(sums_[known->second].stack, stack))
    return AddWeight(sums_[known->second].weight, weight);
  known->second = sums_.size();
  constexpr size_t kBlockSize = 1 << 16;
  if (blocks_.empty() || blocks_.back().capacity() - blocks_.back().size() < stack.size())
    blocks_.emplace_back().reserve(std::max(kBlockSize, stack.size()));
  std::vector<uint32_t>& block = blocks_.back();
  block.insert(block.end(), stack.begin(), stack.end());
  sums_.push_back({std::span(block).last(stack.size()), weight});
}

// Bentley and Sedgewick's multikey quicksort, which never compares the outer frames again.
void SortAndMerge(std::vector<StackSums::Sum>& sums) {
  using Sum = StackSums::Sum;
  std::vector<std::pair<std::span<Sum>, size_t>> pending = {{sums, 0}};
  while (!pending.empty()) {
    const std::span<Sum> alike = pending.back().first;
    const size_t depth = pending.back().second;
    pending.pop_back();
    if (alike.size() < 2) continue;
    const auto key = [depth](const Sum& sum) {
      return depth < sum.stack.size() ? int64_t{sum.stack[depth]} : -1;
    };
    const int64_t pivot = key(alike[alike.size() / 2]);
    size_t less = 0;
    size_t greater = alike.size();
    for (size_t next = 0; next < greater;) {
      const int64_t found = key(alike[next]);
      if (found > pivot) {
        std::swap(alike[next], alike[--greater]);
      } else if (found < pivot) {
        std::swap(alike[next++], alike[less++]);
      } else {
        ++next;
      }
    }
    pending.emplace_back(alike.first(less), depth);
    pending.emplace_back(alike.subspan(greater), depth);
    if (pivot >= 0) {
      pending.emplace_back(alike.subspan(less, greater - less), depth + 1);
      continue;
    }
    for (Sum& same : alike.subspan(1, greater - 1))
      AddWeight(alike.front().weight, std::exchange(same.weight, 0));
  }
  std::erase_if(sums, [](const Sum& sum) { return sum.weight == 0; });
}

}  // namespace truestack
