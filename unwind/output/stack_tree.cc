#include "unwind/output/stack_tree.h"

#include <algorithm>

#include "unwind/output/sample_printer.h"

namespace truestack {

uint32_t StackTree::ChildOf(uint32_t parent, uint32_t label) {
  const auto added = static_cast<uint32_t>(nodes_.size());
  uint32_t& first = nodes_[parent].first_child;
  if (first == kNone) {
    nodes_.push_back({label});
    return first = added;
  }
  Node& eldest = nodes_[first];
  if (eldest.label == label) return first;
  const auto [child, is_new] = later_children_.try_emplace(uint64_t{parent} << 32 | label, added);
  if (is_new) nodes_.push_back({label, kNone, std::exchange(eldest.next_sibling, added)});
  return child->second;
}

[[gnu::flatten]] void StackTree::Add(std::span<const uint32_t> stack, uint64_t weight) {
  const size_t shared = std::ranges::mismatch(stack, last_stack_).in1 - stack.begin();
  last_stack_.assign(stack.begin(), stack.end());
  last_path_.resize(shared);
  uint32_t node = shared == 0 ? kRoot : last_path_.back();
  for (const uint32_t label : stack.subspan(shared))
    last_path_.push_back(node = ChildOf(node, label));
  uint32_t& index = nodes_[node].weight_index;
  if (index == 0) {
    index = weights_.size();
    weights_.push_back(0);
  }
  AddWeight(weights_[index], weight);
}

}  // namespace truestack
