// Finds where functions may start in code that has no data among it: after an instruction that
// control does not run on from.
#pragma once

#include <map>
#include <vector>

#include "unwind/engine/code/callees.h"

namespace truestack {

class FunctionStarts {
 public:
  explicit FunctionStarts(Callees& callees) : callees_(callees) {}

  // The nearest at or before `address`, and not before `limit`. Most are blocks in mid-function, so
  // a caller checks that the code from there behaves like a function.
  std::optional<uint64_t> AtOrBefore(uint64_t address, uint64_t limit);

 private:
  const std::vector<uint64_t>& InBlock(uint64_t block);

  Callees& callees_;
  std::map<uint64_t, std::vector<uint64_t>> by_block_;
};

}  // namespace truestack
