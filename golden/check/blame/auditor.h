// Finds the step at which a stack left the truth, and what stood in its way. It reads the truth,
// the capture and the tables. Of the unwinder it reads only the addresses and the gaps that it
// admits, never why it stopped, so all are judged alike.
#pragma once

#include "golden/check/blame/fault.h"
#include "golden/check/grade/grader.h"
#include "unwind/engine/walk/place_cache.h"

namespace truestack {

// Makes the engine follow the tables alone.
void UseTablesAlone(EngineOptions& options);

class Auditor {
 public:
  Auditor();

  // The sample is graded, and not exact. The result may point into this object.
  Fault Audit(const GradedSample& sample);

 private:
  PlaceCache tables_;
};

}  // namespace truestack
