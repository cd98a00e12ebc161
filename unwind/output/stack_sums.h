// Adds up the weights of equal stacks, and puts the sums in order.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace truestack {

// A stack is numbers, outermost first. What they stand for is the caller's business.
class StackSums {
 public:
  struct Sum {
    std::span<uint32_t> stack;  // It lasts as long as the sums do.
    uint64_t weight;
  };

  void Add(std::span<const uint32_t> stack, uint64_t weight);
  // Two may have the same stack, though hardly ever.
  std::span<const Sum> sums() const { return sums_; }

 private:
  std::vector<Sum> sums_;
  absl::flat_hash_map<uint32_t, uint32_t> index_by_hash_;
  std::vector<std::vector<uint32_t>> blocks_;  // None grows, since stacks point into them.
};

// As words in a dictionary. Sums of the same stack become one.
void SortAndMerge(std::vector<StackSums::Sum>& sums);

}  // namespace truestack
