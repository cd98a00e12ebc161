#include "unwind/output/stack_tree.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace truestack {
namespace {

using WeightsByStack = std::map<std::vector<uint32_t>, uint64_t>;

void CollectStacks(const StackTree& tree, uint32_t node, std::vector<uint32_t>& stack,
                   WeightsByStack& found) {
  if (const uint64_t weight = tree.WeightOf(tree[node]); weight != 0) {
    EXPECT_TRUE(found.emplace(stack, weight).second);
  }
  for (uint32_t child = tree[node].first_child; child != StackTree::kNone;
       child = tree[child].next_sibling) {
    stack.push_back(tree[child].label);
    CollectStacks(tree, child, stack, found);
    stack.pop_back();
  }
}

TEST(StackTree, HoldsEachStackOnceWithTheSumOfItsWeights) {
  std::mt19937 random(1);
  StackTree tree;
  WeightsByStack added;
  std::vector<uint32_t> stack;
  for (int count = 0; count < 5000; ++count) {
    stack.resize(std::min<size_t>(stack.size(), random() % 5));
    for (size_t more = random() % 4; more > 0; --more) stack.push_back(random() % 4);
    const uint64_t weight = 1 + random() % 9;
    tree.Add(stack, weight);
    added[stack] += weight;
  }
  WeightsByStack found;
  stack.clear();
  CollectStacks(tree, StackTree::kRoot, stack, found);
  EXPECT_EQ(found, added);
}

}  // namespace
}  // namespace truestack
