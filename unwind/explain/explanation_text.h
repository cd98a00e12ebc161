// An explanation, for people and for programs. With a sample, each shows that sample alone.
#pragma once

#include <string>

#include "unwind/explain/explanation.h"

namespace truestack {

std::string ExplanationText(const Explanation& explanation);
std::string ExplanationJson(const Explanation& explanation);

// Rounds down, so that only all of them make 100%.
std::string ShareText(uint64_t part, uint64_t all);
std::string SamplesText(uint64_t count);

}  // namespace truestack
