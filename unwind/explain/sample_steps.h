// One sample, step by step: each rule, where it came from, and what it read.
#pragma once

#include <map>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "unwind/engine/tables/module_tables.h"
#include "unwind/explain/explanation.h"

namespace truestack {

// Says which section a rule came from.
class RuleSources {
 public:
  // The section whose table covers a frame. Empty if none does.
  std::string_view TableAt(const Frame& frame);
  // In words, for the step that starts at `frame`.
  std::string Describe(const Frame& frame, const WalkStep& step);

 private:
  // With a method, only its tables count.
  std::string_view FindTable(const Frame& frame, std::optional<Method> method = std::nullopt);

  std::map<const Module*, ModuleTables> tables_;
  absl::flat_hash_map<std::pair<const Module*, uint64_t>, std::string_view> found_;
};

// Leaves the number and the finding to the caller.
ExplainedSample ExplainSteps(const UnwoundSample& sample, std::span<const WalkStep> steps,
                             Symbolizer& symbolizer, RuleSources& sources);

}  // namespace truestack
