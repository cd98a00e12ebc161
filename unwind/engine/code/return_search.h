// Finds a rule for code whose function has no known entry, by following it on to a return: what the
// epilogue will do tells where the caller's registers are now.
#pragma once

#include <functional>

#include "unwind/engine/code/code_reader.h"
#include "unwind/engine/rule.h"

namespace truestack {

inline constexpr int kMaxSearchSteps = 20'000;

struct SearchResult {
  // Stops with kNoRule if no path returns, and with kAmbiguousCode if two disagree.
  Rule rule = Rule::Stopping(Stop::kNoRule);
  // What else the paths met before any call, for when none returns.
  bool saves_link_register = false;  // So the start is before a prologue.
  bool jumps_without_frame_change = false;
  bool meets_syscall = false;
};

// Whether a function is known to start at an address, so that a jump there is a tail call.
using IsEntry = std::function<bool(CodeAddress)>;

enum class SearchDepth { kUpToCalls, kPastCalls };

// `after_call` says that `start` is a return address, so LR holds nothing of use.
SearchResult SearchForReturn(const CodeReader& code, CodeAddress start, bool after_call,
                             SearchDepth depth, const IsEntry& is_entry);

}  // namespace truestack
