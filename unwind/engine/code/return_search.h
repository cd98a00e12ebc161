// Finds a rule for code whose function has no known entry, by following it on to a return: what the
// epilogue will do tells where the caller's registers are now.
#pragma once

#include "unwind/engine/code/code_reader.h"
#include "unwind/engine/rule.h"

namespace truestack {

inline constexpr int kMaxSearchSteps = 20'000;

// `after_call` says that `start` is a return address, so LR holds nothing of use. The rule stops
// with kNoRule if no path returns, and with kAmbiguousCode if two disagree.
Rule SearchForReturn(const CodeReader& code, CodeAddress start, bool after_call);

}  // namespace truestack
