#include "golden/audit/findings/result.h"

#include <algorithm>

namespace truestack::audit {

void ModuleCoverage::AddAudited(const std::vector<uint64_t>& sorted_addresses) {
  for (auto address = sorted_addresses.begin(); address != sorted_addresses.end();) {
    const auto after = std::ranges::upper_bound(functions, *address, {}, &FunctionCoverage::start);
    if (after == functions.begin() || *address - after[-1].start >= after[-1].size) {
      ++address;
      continue;
    }
    FunctionCoverage& function = after[-1];
    std::vector<uint64_t>& offsets = function.audited_offsets;
    const auto known = std::ssize(offsets);
    for (; address != sorted_addresses.end() && *address - function.start < function.size;
         ++address)
      offsets.push_back(*address - function.start);
    std::inplace_merge(offsets.begin(), offsets.begin() + known, offsets.end());
    offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
    function.audited = offsets.size();
  }
}

}  // namespace truestack::audit
