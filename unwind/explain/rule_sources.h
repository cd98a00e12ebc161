// Says which section a rule came from.
#pragma once

#include <map>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "unwind/engine/tables/module_tables.h"
#include "unwind/engine/walk/walk_step.h"

namespace truestack {

class RuleSources {
 public:
  // The section whose table covers a frame. Empty if none does.
  std::string_view TableAt(const Frame& frame);
  // In words, for the step that starts at `frame`.
  std::string Describe(const Frame& frame, const WalkStep& step);

 private:
  std::string_view FindTable(const Frame& frame);

  std::map<const Module*, ModuleTables> tables_;
  absl::flat_hash_map<std::pair<const Module*, uint64_t>, std::string_view> found_;
};

}  // namespace truestack
