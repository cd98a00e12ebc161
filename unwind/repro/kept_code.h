// Chooses the bytes of each module that a reproducer keeps.
#pragma once

#include <map>

#include "unwind/output/sample_printer.h"
#include "unwind/repro/address_ranges.h"

namespace truestack {

// How far to go beyond what the engine reads, for the sake of engines that read other bytes.
struct Reach {
  uint64_t margin;         // On each side of all that is kept.
  uint64_t own_function;   // How much of a frame's function, on each side of its instruction.
  uint64_t read_function;  // The same, for any other function that is read.
  bool with_each_method;   // Also what the engine reads when it may use no tables.
};

// By link-time address. Has an entry for each module whose file the engine has opened, so `modules`
// should have served this sample alone.
std::map<const Module*, AddressRanges> ChooseCode(const UnwoundSample& sample,
                                                  const ModuleStore& modules, const Reach& reach);

}  // namespace truestack
