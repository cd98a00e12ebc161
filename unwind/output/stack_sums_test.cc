#include "unwind/output/stack_sums.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace truestack {
namespace {

TEST(StackSums, GiveEachStackOnceAndInOrderWithTheSumOfItsWeights) {
  std::mt19937 random(1);
  std::array<StackSums, 2> threads;
  std::map<std::vector<uint32_t>, uint64_t> added;
  std::vector<uint32_t> stack;
  for (int count = 0; count < 5000; ++count) {
    stack.resize(std::min<size_t>(stack.size(), random() % 5));
    const size_t depth = count % 1000 == 0 ? 70'000 : random() % 4;
    for (size_t more = depth; more > 0; --more) stack.push_back(random() % 4);
    const uint64_t weight = 1 + random() % 9;
    threads[random() % 2].Add(stack, weight);
    added[stack] += weight;
  }
  EXPECT_LE(threads[0].sums().size(), added.size());

  std::vector<StackSums::Sum> sums;
  for (const StackSums& thread : threads)
    sums.insert(sums.end(), thread.sums().begin(), thread.sums().end());
  SortAndMerge(sums);
  ASSERT_EQ(sums.size(), added.size());
  for (auto sum = sums.begin(); const auto& [true_stack, weight] : added) {
    EXPECT_TRUE(std::ranges::equal(sum->stack, true_stack));
    EXPECT_EQ(sum++->weight, weight);
  }
}

}  // namespace
}  // namespace truestack
