// Shows one graded sample: the true and the unwound chain, frame against frame.
#pragma once

#include <string>
#include <vector>

#include "golden/check/grade/entrant.h"

namespace truestack {

// Both are printable. `unwound` opens with '!' for a false frame, '-' for a missing one, or a
// space.
struct ChainRow {
  std::string truth;
  std::string unwound;
};

// A deep stack is shortened around its first difference or, if silent, around the omission that it
// did not admit.
std::vector<ChainRow> SideBySide(const GradedSample& sample);

// The sampled instruction, and those rows as a table.
std::string DescribeMismatch(const GradedSample& sample);

}  // namespace truestack
