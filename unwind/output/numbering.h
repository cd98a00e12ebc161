// Gives each distinct value a small number, from 0, in the order that they first come.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace truestack {

template <typename Value>
class Numbering {
 public:
  uint32_t Of(const Value& value) {
    const auto [entry, is_new] = numbers_.try_emplace(value, values_.size());
    if (is_new) values_.push_back(value);
    return entry->second;
  }

  // By number.
  const std::vector<Value>& values() const { return values_; }

 private:
  absl::flat_hash_map<Value, uint32_t> numbers_;
  std::vector<Value> values_;
};

}  // namespace truestack
