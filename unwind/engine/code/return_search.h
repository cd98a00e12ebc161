// Finds a rule for code whose function has no known entry, by following it on to a return: what the
// epilogue will do tells where the caller's registers are now.
#pragma once

#include <functional>

#include "unwind/engine/code/callees.h"
#include "unwind/engine/rule.h"

namespace truestack {

inline constexpr int kMaxSearchSteps = 20'000;

struct SearchResult {
  // Stops with kNoRule if no path returns, and with kAmbiguousCode if two disagree.
  Rule rule = Rule::Stopping(Stop::kNoRule);
  // What else the paths met before any call, for when none returns.
  bool saves_link_register = false;  // So the start is before a prologue.
  bool jumps_without_frame_change = false;
  bool is_veneer = false;  // That jump goes through the register that linkers use.
  bool meets_syscall = false;
};

// What is known of the code from elsewhere.
struct Landmarks {
  // Whether a function starts at an address, so that a jump there is a tail call.
  std::function<bool(CodeAddress)> is_entry;
  // The rule where a path ends in a computed jump, or in a call that does not return. May be null.
  std::function<const Rule*(CodeAddress)> rule_at;
};

enum class SearchDepth {
  kUpToCalls,
  kToFirstCall,  // The same, but asking for a rule at each call.
  kPastCalls,
  kToLandmark,  // Past calls, and asking for a rule after every jump.
};

// `after_call` says that `start` is a return address, so LR holds nothing of use.
SearchResult SearchForReturn(Callees& callees, CodeAddress start, bool after_call,
                             SearchDepth depth, const Landmarks& landmarks);

}  // namespace truestack
