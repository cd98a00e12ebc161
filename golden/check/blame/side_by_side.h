// The true and the unwound chain of one sample, frame against frame.
#pragma once

#include <string>
#include <vector>

#include "golden/check/grade/grader.h"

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

// Such as "main+0x1c" or, with no symbol, "libc.so.6@0x27249".
std::string DescribeAddress(const AddressSpace& space, uint64_t address, bool is_return_address);

}  // namespace truestack
