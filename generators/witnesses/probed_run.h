// Records a witness guest, and keeps the truth at each call of its Probe().
#pragma once

#include <string>
#include <vector>

#include "generators/recorder/recorder.h"

namespace truestack {

// The built guests, as SOURCE.ARCHITECTURE.VARIANT.
std::vector<std::string> WitnessGuests();

// How to run one, so that it writes its own chains to `report`.
GuestOptions WitnessCommand(const std::string& name, const std::string& report);

struct ProbedRun {
  const Architecture* arch = nullptr;
  uint64_t code_start = 0;  // The program's code, without its libraries.
  uint64_t code_end = 0;
  std::vector<TrueStack> probes;

  bool InProgram(uint64_t address) const { return address >= code_start && address < code_end; }
};

// Fails if the guest does.
absl::StatusOr<ProbedRun> RecordProbes(const GuestOptions& guest);

}  // namespace truestack
