// Finds the step at which a stack left the truth, and what stood in its way. It reads the truth,
// the capture and the tables. Of the unwinder it reads only the addresses and the gaps that it
// admits, never why it stopped, so all are judged alike.
#pragma once

#include <string_view>

#include "golden/check/blame/blame.h"
#include "golden/check/grade/entrant.h"
#include "unwind/arch/architecture.h"
#include "unwind/engine/rule.h"
#include "unwind/engine/walk/place_cache.h"

namespace truestack {

// One step as execution took it.
struct TrueStep {
  uint64_t sp = 0;
  uint64_t cfa = 0;
  uint64_t return_address = 0;        // 0 in the outermost frame.
  int return_register = kNoRegister;  // One that is known to hold the return address.
};

// What stood in the way of one step from a frame to its caller.
struct Fault {
  Reason reason = Reason::kUnwinder;
  size_t frame = 0;  // In the true stack.
  std::string_view note;
  int missing_register = kNoRegister;
  uint64_t stack_bytes = 0;  // That the step needs, or 0 if that is not known.

  // For a table that is wrong.
  const Rule* given = nullptr;
  TrueStep step;
  std::optional<Location> misplaced;  // Where a register really is, if the table is wrong in that.
};

class Auditor {
 public:
  Auditor();

  // The sample is graded, and not exact. The result may point into this object.
  Fault Audit(const GradedSample& sample);

 private:
  PlaceCache tables_;
};

// The rule that execution shows, for a fault that has a `given` one.
Rule TrueRuleOf(const Fault& fault, const GradedSample& sample);

}  // namespace truestack
