// An explanation, for people and for programs. With a sample, each shows that sample alone.
#pragma once

#include <string>

#include "unwind/explain/explanation.h"

namespace truestack {

std::string ExplanationText(const Explanation& explanation);
std::string ExplanationJson(const Explanation& explanation);

}  // namespace truestack
