// Adds up the weights of stacks, in a tree where they share their outer frames.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace truestack {

// A stack is numbers, outermost first. What they stand for is the caller's business.
class StackTree {
 public:
  static constexpr uint32_t kRoot = 0;
  static constexpr uint32_t kNone = 0;  // The root is nobody's child.

  struct Node {
    uint32_t label = 0;
    uint32_t first_child = kNone;
    uint32_t next_sibling = kNone;
    uint32_t weight_index = 0;
  };

  void Add(std::span<const uint32_t> stack, uint64_t weight);

  const Node& operator[](uint32_t index) const { return nodes_[index]; }
  // Of the stacks that end there.
  uint64_t WeightOf(const Node& node) const { return weights_[node.weight_index]; }

 private:
  uint32_t ChildOf(uint32_t parent, uint32_t label);

  std::deque<Node> nodes_ = {Node()};
  std::vector<uint64_t> weights_ = {0};
  // By parent and label. Most nodes are first children, and are not here.
  absl::flat_hash_map<uint64_t, uint32_t> later_children_;
  // Most of a stack is usually that of the one before, and needs no search.
  std::vector<uint32_t> last_stack_;
  std::vector<uint32_t> last_path_;
};

}  // namespace truestack
