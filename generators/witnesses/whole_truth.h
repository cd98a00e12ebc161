// The truth at every instruction of a run, in a form that does not depend on where files are
// mapped.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "generators/recorder/recorder.h"

namespace truestack {

struct WholeTruth {
  RecorderKind recorder;
  std::vector<std::string> warnings;
  uint64_t first_sp = 0;
  // A line for each instruction, by thread. A `rep` instruction has one, however often it counts.
  std::map<int32_t, std::vector<std::string>> threads;
};

struct TruthScope {
  bool with_loader = false;
  // If false, only instructions of the program itself have lines. Their callers are all there.
  bool with_libraries = true;
  bool with_sp = false;
};

absl::StatusOr<WholeTruth> RecordWholeTruth(const GuestOptions& guest, TruthScope scope);

// Empty if there is none.
std::string FirstDifference(const WholeTruth& one, const WholeTruth& other);

}  // namespace truestack
