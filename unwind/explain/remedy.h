// What each cause means, and what to do about it, in words.
#pragma once

#include <string>

#include "unwind/explain/explanation.h"

namespace truestack {

struct Advice {
  std::string problem;
  std::string remedy;
};

// The text may quote the recording, so it needs escaping.
Advice AdviceFor(const Finding& finding);

// The same in words that suit several findings at once, with their particulars in the problem.
Advice SharedAdviceFor(const Finding& finding);

}  // namespace truestack
